"""Finding the encoder that a name or a record stands for. torch is imported only when one is loaded."""

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from .._core.encoders import EncoderRecord, are_same_names, recorded_name
from .._core.errors import Argument, Message

if TYPE_CHECKING:
    from ._encoding import Encoder

ENCODER = Argument("encoder")


def open_encoder(source: str | os.PathLike, device: str = "auto", revision: str | None = None) -> "Encoder":
    """The encoder in a folder or on the hub. Callers share it, and must copy whatever they want to change."""
    try:
        import sentence_transformers  # noqa: F401
    except ImportError as error:
        raise ImportError("encoding text needs sentence-transformers: pip install 'maxsep-gpu[text]'") from error
    _require_device(device)
    return _load(os.fspath(source), device, revision, _contents(Path(source)))


def open_recorded(record: EncoderRecord, given: str | os.PathLike | None, device: str) -> "Encoder":
    """The encoder of a record, or `given` in its place. One that computes anything else is refused."""
    if given is not None:
        require_stand_in(record, os.fspath(given))
        encoder = open_encoder(given, device)
    elif record.is_folder and not Path(record.name).is_dir():
        raise ValueError(
            Message(f"the encoder was the folder {record.name}, which is not here; pass its path as ", ENCODER)
        )
    else:
        encoder = open_encoder(record.name, device, record.revision)
    if record.probe is not None and not record.is_same_encoder_as(encoder.record("last")):
        problem = f"{given or record.name} does not compute what the recorded encoder, {record.name}, did"
        raise ValueError(Message(f"{problem}; pass a true copy of that one as ", ENCODER, ", or embed and fit again"))
    return encoder


def require_stand_in(record: EncoderRecord, given: str) -> None:
    """Without a probe nothing can be checked. Then a folder is taken on trust, and another name is refused."""
    if record.probe is None and not (Path(given).is_dir() or are_same_names(given, record.name)):
        problem = f"{given} is neither {record.name}, which made the embeddings, nor a folder with a copy of it"
        raise ValueError(Message(f"{problem}; leave out ", ENCODER))


@lru_cache(maxsize=2)  # so that the clones of an estimator load it once
def _load(source: str, device: str, revision: str | None, contents: tuple | None) -> "Encoder":
    from ._encoding import Encoder
    from ._loading import load_model

    model, is_folder = load_model(source, revision), contents is not None
    revision = None if is_folder else revision or model.model_card_data.base_model_revision
    return Encoder(model, EncoderRecord(recorded_name(source), revision=revision, is_folder=is_folder), device)


def _contents(folder: Path) -> tuple | None:
    """What changes with any file in the folder or in those of its modules; None if it is no folder."""
    if not folder.is_dir():
        return None
    files = {path: path.stat() for pattern in ("*", "*/*") for path in folder.resolve().glob(pattern) if path.is_file()}
    return tuple(sorted((path, status.st_size, status.st_ctime_ns) for path, status in files.items()))


def _require_device(device: str) -> None:
    import torch

    if device in ("auto", "cpu"):
        return
    try:
        wanted = torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or another of torch's, got {device!r}") from None
    present = torch.accelerator.current_accelerator(check_available=True)
    if present is None or present.type != wanted.type:
        problem = " needs such a GPU, and a build of torch for it; or pass "
        raise ValueError(Message(Argument("device", device), problem, Argument("device", "cpu")))
