"""The features as one torch module, which encodes texts, is trained, and is traced for ONNX."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from sentence_transformers.sentence_transformer.modules import Normalize
from torch import Tensor, nn
from torch.nn.functional import normalize, pad
from transformers.pytorch_utils import Conv1D

from ._constants import INNER_SHARE, INNER_WIDTH, signs

_PADDING = -1e4  # added to the neurons of padding tokens: below any activation, and within float16's range


class Network(nn.Module):
    """From windows of tokens to the two parts of the features: the usual embedding, and each neuron's peak.

    Args:
        model: a `SentenceTransformer` that starts with a transformer.
        prompt_length: the number of leading tokens that its pooling may leave out, if it has a prompt.
    """

    signs: Tensor
    centre: Tensor

    def __init__(self, model: Any, prompt_length: int | None) -> None:
        super().__init__()
        # The windows of a text are averaged first, and scaled to unit length afterwards.
        self.normalizes = isinstance(model[-1], Normalize)
        self.steps = nn.ModuleList(list(model)[:-1] if self.normalizes else list(model))
        self.prompt_length, self.truncate_dim = prompt_length, model.truncate_dim
        self.eval()
        self.blocks, self.neurons = self._find_blocks()
        self.register_buffer("signs", torch.from_numpy(signs(self.neurons)), persistent=False)
        self.register_buffer("centre", torch.zeros(INNER_WIDTH), persistent=False)

    @property
    def transformer(self) -> Any:
        return self.steps[0].auto_model

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings (windows, width), and the peak of each neuron over the tokens (windows, neurons)."""
        padding = (1 - attention_mask[..., None]).to(self.transformer.dtype) * _PADDING
        peaks = []
        with _watching(self.blocks, lambda _, neurons: peaks.append((neurons + padding).amax(dim=1))):
            embeddings = self.embed(input_ids, attention_mask)
        return embeddings, torch.cat(peaks, dim=1).float() if peaks else embeddings[:, :0]

    def embed(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The embeddings alone, pooled as the encoder was saved, but not scaled to unit length."""
        values: dict[str, Any] = {"input_ids": input_ids, "attention_mask": attention_mask}
        if self.prompt_length is not None:
            values["prompt_length"] = self.prompt_length
        for step in self.steps:
            values = step(values)
        return values["sentence_embedding"][:, : self.truncate_dim].float()

    def features(self, embeddings: Tensor, peaks: Tensor | None = None) -> Tensor:
        """The unit rows of whole texts, from the mean of their windows' embeddings and the largest of their peaks."""
        usual = normalize(embeddings, dim=1)
        if peaks is None or not self.neurons:
            return usual
        inner = normalize(self.fold(peaks) - self.centre, dim=1)
        return torch.cat([usual * (1 - INNER_SHARE) ** 0.5, inner * INNER_SHARE**0.5], dim=1)

    def fold(self, peaks: Tensor) -> Tensor:
        """Add neuron j, times its sign, to column j modulo the width. On average that keeps all inner products."""
        signed = pad(peaks * self.signs, (0, -self.neurons % INNER_WIDTH))
        return signed.unflatten(1, (-1, INNER_WIDTH)).sum(dim=1)

    def _find_blocks(self) -> tuple[list[nn.Module], int]:
        """The second layer of each feed-forward block, whose inputs are the neurons; and the number of neurons.

        A trial shows which of the likely layers run, and read one row for each token. A layer that runs several
        times, as in ALBERT, counts each time.
        """
        shapes: list[tuple[nn.Module, torch.Size]] = []
        input_ids = torch.ones((2, 5), dtype=torch.int64)
        with torch.no_grad(), _watching(_narrowing(self.transformer), lambda layer, x: shapes.append((layer, x.shape))):
            self.embed(input_ids, torch.ones_like(input_ids))
        irregular = {layer for layer, shape in shapes if shape[:-1] != input_ids.shape}
        widths = [(layer, shape[-1]) for layer, shape in shapes if layer not in irregular]
        return list(dict(widths)), sum(width for _, width in widths)


def _narrowing(module: nn.Module) -> Iterator[nn.Module]:
    """The linear layers outside attention that have more inputs than outputs."""
    for child in module.children():
        if _narrows(child):
            yield child
        elif "Attention" not in type(child).__name__:
            yield from _narrowing(child)


def _narrows(layer: nn.Module) -> bool:
    if isinstance(layer, Conv1D):  # GPT-2's kind of linear layer
        return layer.nx > layer.nf
    return isinstance(layer, nn.Linear) and layer.in_features > layer.out_features


@contextmanager
def _watching(layers: Iterable[nn.Module], see: Callable[[nn.Module, Tensor], None]) -> Iterator[None]:
    """Within this context, `see` gets each of these layers and its input, whenever the layer runs."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(lambda module, inputs: see(module, inputs[0])))
        yield
