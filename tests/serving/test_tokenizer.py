"""The tokenizer in a file must give the ids that the model reads, prompt included."""

import pytest

from maxsep_gpu.text._windows import Windows

from ..libraries import need

CORPUS = ["query: where is my parcel", "Instruct: find the topic\nQuery:hello there", "a passage about cats"]
TEXTS = ["where is it", "hello", "a cat 🐈", "Query: a", "my, my!"]


def trained(kind):
    """A small tokenizer of the kind that BERT, RoBERTa or XLM-R has."""
    library = need("tokenizers")
    model, splitter, trainer = {
        "words": (library.models.WordPiece(unk_token="<unk>"), library.pre_tokenizers.BertPreTokenizer(), "WordPiece"),
        "bytes": (library.models.BPE(), library.pre_tokenizers.ByteLevel(add_prefix_space=False), "Bpe"),
        "pieces": (library.models.BPE(unk_token="<unk>"), library.pre_tokenizers.Metaspace(), "Bpe"),
    }[kind]
    tokenizer, special = library.Tokenizer(model), ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(CORPUS, getattr(library.trainers, f"{trainer}Trainer")(special_tokens=special))
    tokenizer.post_processor = library.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizer


@pytest.mark.parametrize("kind", ["words", "bytes", "pieces"])
@pytest.mark.parametrize("prompt", ["", "query: ", "query:", "Instruct: find the topic\nQuery:"])
def test_the_prompt_is_added_as_the_model_adds_it(kind, prompt):
    need("sentence_transformers"), need("onnx"), need("onnxruntime")
    from maxsep_gpu._serving.encoder import serving_tokenizer

    windows = Windows(trained(kind), prompt, size=64, pad=1, unknown=3)
    tokenizer = need("tokenizers").Tokenizer.from_str(serving_tokenizer(windows, cuts=False).to_str())
    texts = TEXTS + ["old <s>price</s> new"] * (kind == "words" and prompt.endswith(" "))
    input_ids, attention_mask = windows.padded(windows.tokenize(texts))
    encodings = tokenizer.encode_batch(texts)
    assert [encoding.ids for encoding in encodings] == input_ids.tolist()
    assert [encoding.attention_mask for encoding in encodings] == attention_mask.tolist()
