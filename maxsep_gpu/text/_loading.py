"""Loading a sentence-transformers model on the CPU, with one clear error for each way in which that fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from transformers import PreTrainedModel
from transformers.utils import logging as transformers_logging

from ._constants import PROBE


def load_model(source: str, revision: str | None) -> Any:
    """The model in a folder or on the hub. No code of its own is ever run."""
    try:
        with _quietly():
            model = SentenceTransformer(source, device="cpu", revision=revision, trust_remote_code=False).eval()
    except Exception as error:  # a download, a parser or a tensor library, each with errors of its own
        raise ValueError(_why_not_loaded(source, error)) from error
    if missing := _missing_weights(model):
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ValueError(
            f"the encoder {source} lacks the weights {missing[0]}{others}, so its embeddings would mean nothing; "
            "download or save it again"
        )
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """The libraries log each attempt before they raise, and draw a bar for the moment that reading weights takes."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    hook = transformers_logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(hook)
        logging.disable(disabled)


def _why_not_loaded(source: str, error: Exception) -> str:
    cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
    if "trust_remote_code" in str(error):
        return f"the encoder {source} needs code of its own, which is never run; choose another encoder"
    if Path(source).is_dir():
        return (
            f"the folder {source} holds no encoder that loads ({cause}); name a folder that SentenceTransformer.save "
            "or 'hf download' wrote"
        )
    return (
        f"the encoder {source} is no folder, and cannot be downloaded ({cause}); check the name and the connection, "
        "or name a folder with a copy of it"
    )


def _missing_weights(model: Any) -> list[str]:
    """The weights that the embedding depends on and the files lack, which transformers fills with random numbers."""
    # transformers marks the model, and each weight that it has read. sentence-transformers passes on no other report.
    unread = {
        name: weight
        for module in model.modules()
        if isinstance(module, PreTrainedModel) and hasattr(module, "_is_hf_initialized")
        for name, weight in module.named_parameters()
        if not getattr(weight, "_is_hf_initialized", False)
    }
    if not unread:
        return []
    # Many checkpoints lack a part that no embedding uses, such as BERT's pooler. Such a part gets no gradient.
    with torch.inference_mode(False), torch.enable_grad():
        embedding = model(model.preprocess([PROBE]))["sentence_embedding"]
        gradients = torch.autograd.grad(embedding.sum(), list(unread.values()), allow_unused=True)
    return [name for name, gradient in zip(unread, gradients, strict=True) if gradient is not None]
