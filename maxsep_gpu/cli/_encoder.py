"""The text encoder: which one a command uses, loading it, and feeding it texts of like length together."""

import logging
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ._messages import say
from ._options import DEFAULT_ENCODER

# A batch is padded to its longest text. A CPU is fastest while the batch stays in its cache, and a GPU needs more.
TOKENS_AT_ONCE = {"cpu": 2**10, "gpu": 2**15}


class TextEncoder:
    """A sentence-transformers model, which is loaded only when it is first needed.

    Args:
        recorded: the encoder that a model or a table names, if it does.
        given: that of --encoder. A folder stands in for the recorded one, and any other name is refused.
        device: "auto", "cpu" or "cuda".
    """

    def __init__(self, recorded: str | None, given: str | None, device: str = "auto") -> None:
        is_folder = given is not None and Path(given).is_dir()
        self.source = str(Path(given).resolve()) if given and is_folder else given or recorded or DEFAULT_ENCODER
        self.name, self.device = recorded or self.source, device
        self.encoded = self.cut = 0
        if not is_folder and not _are_same(self.source, self.name):
            raise ValueError(
                f"--encoder {given} is neither {recorded}, which made the embeddings, nor a folder with a copy of it; "
                "leave it out"
            )

    def require_made(self, encoder: str | None, embeddings: str, user: str) -> None:
        """Refuse embeddings that record another encoder: their numbers mean nothing in this one's space."""
        if encoder is not None and not (_are_same(encoder, self.name) or _are_same(encoder, self.source)):
            raise ValueError(
                f"{embeddings} was embedded by the encoder {encoder}, but {user} by {self.name}; run 'maxsep embed "
                f"--encoder {self.name}' on its texts, or pass --encoder FOLDER if one is a local copy of the other"
            )

    @cached_property
    def width(self) -> int:
        return len(self._model.encode("width", show_progress_bar=False))

    @property
    def longest(self) -> int | None:
        """The tokens at which a text is cut. A static encoder has no such limit."""
        limit = self._model.max_seq_length
        return limit if isinstance(limit, int) and callable(self._model.tokenizer) else None

    def encode(self, texts: list[str]) -> np.ndarray:
        """(texts, width), float32."""
        import torch

        vectors, lengths = np.empty((len(texts), self.width), np.float32), self._count_tokens(texts)
        order, budget = np.argsort(-lengths, kind="stable"), TOKENS_AT_ONCE["cpu" if self._is_on_cpu() else "gpu"]
        while order.size:
            batch, order = np.split(order, [max(budget // lengths[order[0]], 1)])
            try:
                some = [texts[i] for i in batch]
                vectors[batch] = self._model.encode(some, batch_size=len(some), show_progress_bar=False)
            except torch.OutOfMemoryError:
                raise MemoryError("the GPU has no room for the encoder; free some, or pass --device cpu") from None
        self.encoded += len(texts)
        return vectors

    def report(self) -> None:
        if self.cut:
            texts = f"{self.cut:,} of {self.encoded:,} texts {'was' if self.cut == 1 else 'were'}"
            say("warning", f"{texts} cut at the encoder's length of {self.longest:,} tokens, so only the start counts")

    def _is_on_cpu(self) -> bool:
        return self._model.device.type == "cpu"

    def _count_tokens(self, texts: list[str]) -> np.ndarray:
        if (longest := self.longest) is None or not texts:
            return np.ones(len(texts), int)
        tokens = self._model.tokenizer(texts, truncation=True, max_length=longest + 1)["input_ids"]
        lengths = np.array(list(map(len, tokens)))
        self.cut += int(np.count_nonzero(lengths > longest))
        return lengths.clip(1, longest)

    @cached_property
    def _model(self) -> Any:
        try:
            import torch
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError as error:
            raise ImportError("encoding text needs sentence-transformers: pip install 'maxsep-gpu[text]'") from error
        if self.device == "cuda" and not torch.cuda.is_available():
            raise ValueError("--device cuda needs an NVIDIA GPU and a CUDA build of torch; or pass --device cpu")
        say("note", f"loading the encoder {self.source}" + f" in place of {self.name}" * (self.source != self.name))
        if not sys.stderr.isatty():
            disable_progress_bar()
        logging.disable(logging.ERROR)  # the libraries log each attempt before they raise
        try:
            device = None if self.device == "auto" else self.device
            return SentenceTransformer(self.source, device=device, trust_remote_code=False)
        except Exception as error:  # a download, a parser or a tensor library, each with errors of its own
            raise ValueError(self._why_not_loaded(error)) from error
        finally:
            logging.disable(logging.NOTSET)

    def _why_not_loaded(self, error: Exception) -> str:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        if "trust_remote_code" in str(error):
            return f"the encoder {self.source} needs code of its own, which is never run; pass another --encoder"
        if Path(self.source).is_dir():
            return (
                f"the folder {self.source} holds no encoder that loads ({cause}); pass --encoder a folder that "
                "SentenceTransformer.save or 'hf download' wrote"
            )
        return (
            f"the encoder {self.source} is no folder, and cannot be downloaded ({cause}); check the name and the "
            "connection, or pass --encoder a folder with a copy of it"
        )


def _are_same(first: str, second: str) -> bool:
    """sentence-transformers puts its own name before one that has no owner."""
    return first.removeprefix("sentence-transformers/") == second.removeprefix("sentence-transformers/")
