"""A loaded encoder: it feeds the network windows of like length, and merges them into one row for each text."""

import copy
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from sentence_transformers.sentence_transformer.modules import Normalize, Transformer
from tokenizers import Tokenizer
from torch import Tensor

from .._core.encoders import MAX_CHARACTERS, EncoderRecord
from .._core.errors import Argument, Message
from .._core.progress import Progress
from ._constants import CENTRE_TEXTS, INNER_WIDTH, PROBE
from ._network import Network
from ._windows import Windows, batches

# A batch is padded to its longest window. A CPU is fastest while the batch stays in its cache, and a GPU needs more.
TOKENS_AT_ONCE = {"cpu": 2**10, "gpu": 2**15}
TEXTS_AT_ONCE = 1024  # bounds the memory for their tokens and peaks

Result = TypeVar("Result")


class Encoder:
    """A `SentenceTransformer`, on the device where it runs. One thread at a time computes with it.

    `network` and `windows` are None unless the model is a transformer over the plain token ids of a text. Any other
    model, such as one of static embeddings, is run by its own `encode`.

    Args:
        model: on the CPU.
        origin: its name and revision; and if it was trained, the probe of the untrained one.
        device: "auto", or the name of a torch device.
    """

    def __init__(self, model: Any, origin: EncoderRecord, device: str) -> None:
        self.model, self.origin, self.asked_device = model, origin, device
        self._lock, saved_dtype = threading.RLock(), model.dtype
        model.float()  # half precision is several times slower on most CPUs
        parts = _take_apart(model)
        self.windows: Any = parts and parts[0]  # both are None for an encoder that cannot be taken apart
        self.network: Any = parts and parts[1]
        if self._has_inner("all"):
            self._find_centre()
        self._probe = self._chunk_rows([PROBE], "last")[0].ravel()
        self._move_to_device(saved_dtype)

    @property
    def device(self) -> torch.device:
        return self.model.device

    @property
    def window(self) -> int | None:
        """The most tokens that the model reads at once. Static embeddings have no such limit."""
        limit = self.model.max_seq_length
        return limit if isinstance(limit, int) and callable(getattr(self.model, "tokenizer", None)) else None

    def width(self, layers: str | None) -> int:
        return len(self._probe) + (INNER_WIDTH if self._has_inner(layers) else 0)

    def record(self, layers: str | None) -> EncoderRecord:
        if layers == "all" and not self._has_inner(layers):
            layers = "last"
        normalizes = isinstance(self.model[-1], Normalize)
        probe = self.origin.probe or tuple(round(value, 5) for value in self._probe.tolist())
        return self.origin._replace(layers=layers, window=self.window, normalizes=normalizes, probe=probe)

    def rows(
        self, texts: Sequence[str], layers: str | None, progress: Progress | None = None, flaws: Counter | None = None
    ) -> np.ndarray:
        """The features, (texts, width) in float32.

        Args:
            texts: strings of at most `MAX_CHARACTERS`.
            layers: "all", "last", or None for what `SentenceTransformer.encode` gives.
            progress: advances by one step for each text.
            flaws: counts the texts that were "cut", and those whose tokens are mostly "unknown".
        """
        rows = np.empty((len(texts), self.width(layers)), np.float32)
        characters = np.array([len(text) for text in texts])
        for chunk in batches(characters, MAX_CHARACTERS, TEXTS_AT_ONCE):
            rows[chunk], found = self.on_any_device(partial(self._chunk_rows, [texts[i] for i in chunk], layers))
            if flaws is not None:
                flaws.update(found)
            if progress is not None:
                progress.advance(len(chunk))
        return rows

    def on_any_device(self, work: Callable[[], Result]) -> Result:
        """Do some work on the encoder's device. If that has no room and was not named, do it again on the CPU."""
        with suppress(torch.OutOfMemoryError):  # leaving this block frees the tensors that the error holds
            return work()
        self._fall_back_to_cpu()
        return work()

    def copy_of_network(self) -> Network:
        assert self.network is not None
        with self._lock:
            return copy.deepcopy(self.network)

    def with_weights(self, weights: Mapping[str, np.ndarray]) -> "Encoder":
        """A copy in which these entries of the network's `state_dict` are replaced. It runs in float32."""
        assert self.network is not None
        with self._lock:
            model = self.on_any_device(partial(copy.deepcopy, self.model)).to("cpu", torch.float32)
        state = Network(model, self.network.prompt_length).state_dict()
        for name, values in weights.items():
            if name not in state or state[name].shape != values.shape:
                raise ValueError(f"the trained weights {name} do not fit the encoder {self.origin.name}")
            state[name].copy_(torch.tensor(values))
        return Encoder(model, self.record("last")._replace(is_trained=True), self.asked_device)

    def _has_inner(self, layers: str | None) -> bool:
        return layers == "all" and self.network is not None and self.network.neurons > 0

    def _find_centre(self) -> None:
        assert self.windows is not None
        assert self.network is not None
        _, peaks = self._parts(self.windows.tokenize(CENTRE_TEXTS), with_peaks=True)
        self.network.centre.copy_(self.network.fold(peaks).mean(dim=0))

    def _move_to_device(self, dtype: torch.dtype) -> None:
        """A GPU runs the model in the type in which it was saved."""
        device = _resolved(self.asked_device)
        if device.type != "cpu":
            try:
                self._move(device, dtype)
            except torch.OutOfMemoryError:
                self._fall_back_to_cpu()

    def _move(self, device: torch.device, dtype: torch.dtype) -> None:
        self.model.to(device, dtype)
        if self.network is not None:
            self.network.to(device)

    def _fall_back_to_cpu(self) -> None:
        if self.asked_device != "auto":
            problem = "the GPU has no room for the encoder; free some, or pass "
            raise MemoryError(Message(problem, Argument("device", "cpu"))) from None
        with self._lock:
            self._move(torch.device("cpu"), torch.float32)
        torch.cuda.empty_cache()
        warnings.warn("the GPU has no room for the encoder, which goes on on the CPU", stacklevel=2)

    def _chunk_rows(self, texts: list[str], layers: str | None) -> tuple[np.ndarray, Counter[str]]:
        """The rows of a few texts, and the counts of their flaws."""
        with self._lock:
            if self.network is None or self.windows is None:
                return self._rows_by_encode(texts, layers), Counter(cut=self._count_cut(texts))
            tokens = self.windows.tokenize(texts)
            unknown = sum(map(self.windows.is_mostly_unknown, tokens))
            if layers is None:
                return self._rows_by_encode(texts, layers), Counter(cut=self._count_cut(texts), unknown=unknown)
            has_inner = self._has_inner(layers)
            embeddings, peaks = self._parts(tokens, has_inner)
            rows = self.network.features(embeddings, peaks if has_inner else None)
            return rows.cpu().numpy(), Counter(unknown=unknown)

    def _rows_by_encode(self, texts: list[str], layers: str | None) -> np.ndarray:
        return self.model.encode(texts, normalize_embeddings=layers is not None, show_progress_bar=False)

    def _count_cut(self, texts: list[str]) -> int:
        if (window := self.window) is None:
            return 0
        tokens = self.model.tokenizer(texts, truncation=True, max_length=window + 1)["input_ids"]
        return sum(len(ids) > window for ids in tokens)

    @torch.no_grad()
    def _parts(self, tokens: list[np.ndarray], with_peaks: bool) -> tuple[Tensor, Tensor]:
        """For each text, the mean by tokens of its windows' embeddings, and the largest of their peaks."""
        assert self.windows is not None
        assert self.network is not None
        by_text = [self.windows.cut(ids) for ids in tokens]
        windows = [window for some in by_text for window in some]
        owners = np.repeat(np.arange(len(tokens)), [len(some) for some in by_text])
        lengths = np.array([max(len(window), 1) for window in windows])
        shares = (lengths / np.bincount(owners, lengths)[owners]).astype(np.float32)

        device, mean = self.device, None
        peaks = torch.full((len(tokens), self.network.neurons if with_peaks else 0), -torch.inf, device=device)
        for batch in batches(lengths, TOKENS_AT_ONCE["cpu" if device.type == "cpu" else "gpu"]):
            arrays = *self.windows.padded([windows[i] for i in batch]), owners[batch, None], shares[batch, None]
            input_ids, attention_mask, owner, share = (torch.from_numpy(array).to(device) for array in arrays)
            if with_peaks:
                embeddings, batch_peaks = self.network(input_ids, attention_mask)
                peaks.scatter_reduce_(0, owner.expand_as(batch_peaks), batch_peaks, "amax")
            else:
                embeddings = self.network.embed(input_ids, attention_mask)
            if mean is None:
                mean = embeddings.new_zeros((len(tokens), embeddings.shape[1]))
            mean.index_add_(0, owner[:, 0], embeddings * share)
        assert mean is not None
        return mean, peaks


def _take_apart(model: Any) -> tuple[Windows, Network] | None:
    """The model's windows and network, if they give the same embedding of the probe as its own `encode` does."""
    if not (isinstance(model[0], Transformer) and getattr(model.tokenizer, "is_fast", False)):
        return None
    tokenizer = Tokenizer.from_str(model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_truncation()
    tokenizer.no_padding()
    prompt = model.prompts.get(model.default_prompt_name) or ""
    pad, unknown = model.tokenizer.pad_token_id or 0, model.tokenizer.unk_token_id
    windows = Windows(tokenizer, prompt, model.max_seq_length, pad, unknown)
    inputs, ids = model.preprocess([PROBE], prompt=prompt), windows.cut(windows.tokenize([PROBE])[0])[0]
    if inputs["input_ids"][0].tolist() != ids.tolist():  # as with a chat template
        return None
    network = Network(model, inputs.get("prompt_length"))
    with torch.no_grad():
        ours = network.features(network.embed(*map(torch.from_numpy, windows.padded([ids])))).numpy()
    theirs = model.encode([PROBE], normalize_embeddings=True, show_progress_bar=False)
    return (windows, network) if np.allclose(ours, theirs, atol=1e-4) else None


def _resolved(device: str) -> torch.device:
    if device == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    return torch.device(device)
