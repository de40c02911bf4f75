"""Tiny encoders of random weights, which need no download and a few milliseconds a call."""

import numpy as np

from ..libraries import need

TOPICS = {
    "animals": ["cat", "dog", "horse", "bird", "fish", "mouse"],
    "colours": ["red", "green", "blue", "black", "white", "pink"],
    "food": ["bread", "soup", "rice", "cake", "tea", "milk"],
}
FILLERS = ["the", "a", "my", "is", "and", "very", "query", ":"]
WORDS = [*(word for words in TOPICS.values() for word in words), *FILLERS, *TOPICS]
VOCABULARY = {token: i for i, token in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *WORDS])}
WIDTH, WINDOW = 32, 16

SIZES = {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
ARCHITECTURES = {  # each has 2 blocks of 640 neurons, which is more than the 1,152 columns that they are folded to
    "bert": SIZES | {"intermediate_size": 640},
    "mpnet": SIZES | {"intermediate_size": 640},
    "albert": SIZES | {"intermediate_size": 640, "embedding_size": 8},  # one block that runs twice
    "distilbert": SIZES | {"hidden_dim": 640},
    "t5": SIZES | {"d_ff": 640, "d_kv": 64},  # with tied weights
    "gpt2": SIZES | {"n_inner": 640, "bos_token_id": 0, "eos_token_id": 2},
    "qwen3": SIZES | {"intermediate_size": 640, "head_dim": 64, "num_key_value_heads": 1},  # its attention narrows too
}


def tokenizer(inputs=("input_ids", "attention_mask")):
    return need("transformers").BertTokenizer(vocab=VOCABULARY, model_max_length=WINDOW, model_input_names=list(inputs))


def save_encoder(folder, architecture="bert", *, seed=0, pooling="mean", normalize=True, prompt=None, half=False):
    library, transformers, torch = need("sentence_transformers"), need("transformers"), need("torch")
    modules = library.sentence_transformer.modules
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(VOCABULARY), pad_token_id=1, **ARCHITECTURES[architecture]
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    steps = [modules.Transformer(str(folder)), modules.Pooling(WIDTH, pooling, include_prompt=prompt is None)]
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
    model = library.SentenceTransformer(modules=steps + [modules.Normalize()] * normalize, device="cpu", **prompts)
    (model.half() if half else model).save(str(folder), create_model_card=False)
    return folder


def reference(folder):
    return need("sentence_transformers").SentenceTransformer(str(folder), device="cpu")


def sentences(n, seed=0):
    """n different texts, each with words of one topic, and those topics. The topics take turns."""
    rng, found = np.random.default_rng(seed), {}
    while len(found) < n:
        topic = list(TOPICS)[len(found) % len(TOPICS)]
        words = [*rng.choice(TOPICS[topic], rng.integers(3, 7)), *rng.choice(FILLERS, rng.integers(0, 3))]
        found[" ".join(rng.permutation(words))] = topic
    return list(found), np.array(list(found.values()), object)
