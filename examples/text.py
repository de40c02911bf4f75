"""From raw text to zero-shot predictions: pip install 'maxsep-gpu[text]' && python -m examples.text

Four kinds of support request have examples, and two have only a description. The sentences are made up.
"""

from maxsep_gpu.text import TextClassifier

DESCRIPTIONS = {
    "delivery": "where my parcel is and when it will arrive",
    "refund": "getting my money back for an order",
    "login": "signing in to my account, or a forgotten password",
    "damage": "an item that arrived broken",
    "sizing": "which size of clothing or shoes will fit",
    "newsletter": "unsubscribing from marketing emails",
}
EXAMPLES = {
    "delivery": ["The tracking page hasn't changed since Monday.", "Has my order been shipped yet?"],
    "refund": ["I sent it back two weeks ago and was never repaid.", "Please reverse the charge on my card."],
    "login": ["The reset link has expired.", "It keeps saying that my password is wrong."],
    "damage": ["The mug was in three pieces.", "There is a crack across the screen."],
}
REQUESTS = [
    "The courier never showed up.",
    "I'm locked out after three tries.",
    "Do these boots run small?",
    "Stop emailing me offers every morning.",
]


def main() -> None:
    texts, labels = zip(*((text, label) for label in EXAMPLES for text in EXAMPLES[label]), strict=True)

    model = TextClassifier(DESCRIPTIONS).fit(texts, labels)
    for request, label in zip(REQUESTS, model.predict(REQUESTS), strict=True):
        print(f"{label:<10}  {'seen' if label in model.seen_classes_ else 'unseen':<6}  {request}")


if __name__ == "__main__":
    main()
