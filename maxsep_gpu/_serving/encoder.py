"""A text encoder in an ONNX file: its tokenizer as JSON, and its network and features as operators."""

import copy

import torch
from sentence_transformers.sentence_transformer.modules import Pooling
from tokenizers import Tokenizer, normalizers
from tokenizers.processors import TemplateProcessing

from ..text._constants import CENTRE_TEXTS
from ..text._encoding import Encoder
from ..text._windows import Windows
from .graph import LARGEST_FILE, Graph
from .int8 import Quantiser
from .tracing import UnexportableError, add_traced, trace
from .windows import add_windows


def copy_for_export(encoder: Encoder) -> Encoder:
    """A copy in float32 on the CPU. Tracing puts stand-ins for its weights, which no other thread may meet."""
    if encoder.network is None:
        raise UnexportableError("it is not a transformer that reads the plain token ids of a fast tokenizer")
    if (size := 4 * sum(weights.numel() for weights in encoder.model.parameters())) > LARGEST_FILE:
        raise UnexportableError(f"its weights take {size / 1e9:.1f} GB, but an ONNX graph holds at most 2.1 GB")
    model = copy.deepcopy(encoder.model).to("cpu")
    # Fused attention becomes more operators than the plain formula does, and T5's cannot be traced at all.
    model[0].auto_model.set_attn_implementation("eager")
    for step in model:
        if isinstance(step, Pooling):
            vars(step)["_exclude_prompt_from_mask"] = _without_prompt
    return Encoder(model, encoder.origin, "cpu")


def _without_prompt(mask: torch.Tensor, prompt_length: int) -> torch.Tensor:
    """The pooling's own method asks which side is padded, and that branch cannot be traced. Here it is the right."""
    return mask * (torch.arange(mask.shape[1]) >= prompt_length)


def add_encoder(graph: Graph, encoder: Encoder, layers: str | None, int8: bool) -> str:
    """Add the inputs `input_ids` and `attention_mask`, and return the rows that `encoder.rows` makes of their texts."""
    network, windows = encoder.network, encoder.windows
    assert network is not None
    assert windows is not None
    method = "forward" if layers == "all" and network.neurons else "embed"
    examples = windows.padded([windows.cut(ids)[0] for ids in windows.tokenize(CENTRE_TEXTS)])
    batch = [torch.from_numpy(array) for array in examples]
    traced = trace(network, method, batch, free_axes=[0, 1])
    quantiser = Quantiser(traced, examples) if int8 else None

    ids, mask = (graph.input(name, "int64", "rows", "tokens") for name in ("input_ids", "attention_mask"))
    parts = add_windows(graph, ids, mask, windows, lambda body, *inputs: add_traced(body, traced, inputs, quantiser))
    if layers is None and not network.normalizes:
        return parts[0]
    with torch.no_grad():
        results = network(*batch)[: len(parts)]
    return add_traced(graph, trace(network, "features", results, free_axes=[0]), parts)[0]


def serving_tokenizer(windows: Windows, cuts: bool) -> Tokenizer:
    """A tokenizer that adds the prompt and pads a batch by itself. One that `cuts` keeps only the first window."""
    tokenizer = Tokenizer.from_str(windows.tokenizer.to_str())
    if windows.prompt:
        _add_prompt(tokenizer, windows)
    if cuts:
        tokenizer.enable_truncation(windows.size)
    tokenizer.enable_padding(pad_id=windows.pad, pad_token=tokenizer.id_to_token(windows.pad))
    return tokenizer


def _add_prompt(tokenizer: Tokenizer, windows: Windows) -> None:
    """The prompt up to its last space becomes fixed tokens. The rest goes before the text, with which it may merge.

    A normalizer could add it all, but would add it again after each special token that a text happens to spell.
    """
    words, space, rest = windows.prompt.rpartition(" ")
    fixed = tokenizer.encode(words)
    end = len(fixed.ids) - windows.tail
    ends = [
        {"id": "head", "ids": fixed.ids[:end], "tokens": fixed.tokens[:end]},
        {"id": "tail", "ids": fixed.ids[end:], "tokens": fixed.tokens[end:]},
    ]
    tokenizer.post_processor = TemplateProcessing(single="head $A tail", special_tokens=ends)
    steps = [normalizers.Prepend(space + rest), tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
