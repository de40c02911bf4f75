"""A fit with a trained encoder: which texts train it, which are kept out to judge it, and the fit that follows."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .._core.arrays import Array, to_numpy
from .._core.errors import Argument, Message
from .._core.progress import Progress
from .._estimators.simplex import SimplexClassifier, copies_of
from .._estimators.simplex.examples import Examples, as_examples
from . import _training
from ._encoding import Encoder
from ._fitted import Fitted
from ._texts import as_signatures

FEWEST_TO_TRAIN = 8
# Without random rows, a tenth of the labelled ones calibrate the probabilities, within these bounds.
FEWEST_KEPT_OUT, MOST_KEPT_OUT = 4, 200
MOST_WINDOWS = 4  # of one text, spread over its length, in a training step
TOKENS_WITH_GRADIENTS = 2**12  # whose activations are held at once

FINETUNE = Argument("finetune")


def finetune(
    untrained: SimplexClassifier,
    encoder: Encoder,
    layers: str,
    texts: list[str],
    X: Array,
    y: Any,
    sample_weight: Any,
    descriptions: dict[Any, str],
) -> tuple[Fitted, Encoder]:
    """Train a copy of the encoder, encode the texts again, and repeat a fit on their new rows.

    Args:
        untrained: a classifier that was fitted to X, y and `sample_weight`, with any random rows.
        encoder: the one that made X from the texts. It is not changed.
        layers: those of the new rows.
        texts: one for each row of X.
        descriptions: the text of each class that has a signature.
    """
    if encoder.network is None:
        problem = f" needs a transformer that reads plain token ids, which the encoder {encoder.origin.name} is not"
        raise ValueError(Message(FINETUNE, problem))
    examples, random_rows = as_examples(X, y, sample_weight, untrained.markers_), untrained.random_rows_
    training, is_kept_out = choose_training_rows(examples, random_rows, untrained.random_state)

    progress = Progress(untrained.verbose)
    embeddings = to_numpy(X[:, : encoder.width("last")])
    weights = _train(encoder, [texts[i] for i in training], embeddings, examples, training, progress)
    trained = encoder.with_weights(weights)

    progress.stage(f"encoding {len(texts):,} texts with the trained encoder", len(texts))
    rows = trained.rows(texts, layers, progress)
    memorised = np.flatnonzero(copies_of(X, training) & ~is_kept_out)
    classifier = clone(untrained).set_params(signatures=as_signatures(descriptions, trained, layers))
    classifier.fit_with(rows, y, sample_weight, random_rows=random_rows, memorised=memorised)
    trained.record(layers).attach_to(classifier)
    return Fitted(classifier, weights, untrained), trained


def choose_training_rows(examples: Examples, random_rows: np.ndarray, seed: Any) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the rows that train the encoder, and a mask of those that it must never see.

    An encoder learns its training texts by heart, and so their copies too. Only other rows can judge it.
    """
    is_labelled = examples.is_labelled & (examples.row_weights > 0)
    is_kept_out = copies_of(examples.X, random_rows)
    if not is_labelled[random_rows].any():
        is_kept_out |= copies_of(examples.X, _some_to_judge(examples, is_labelled & ~is_kept_out, seed))
    training = np.flatnonzero(is_labelled & ~is_kept_out)
    if training.size < FEWEST_TO_TRAIN or len(np.unique(_targets(examples, training), axis=0)) < 2:
        others = "that are not random" if is_labelled[random_rows].any() else "beside those that calibrate the model"
        raise ValueError(
            Message(
                FINETUNE,
                f" trains on the labelled texts {others}, and needs {FEWEST_TO_TRAIN} or more, of at least 2 classes; "
                f"it has {training.size:,} of {np.count_nonzero(is_labelled):,}. Label more, or leave out ",
                FINETUNE,
            )
        )
    return training, is_kept_out


def _some_to_judge(examples: Examples, is_free: np.ndarray, seed: Any) -> np.ndarray:
    """A random few of the free rows. Each class keeps one row to train on."""
    rows = check_random_state(seed).permutation(np.flatnonzero(is_free))
    wanted = np.clip(rows.size // 10, FEWEST_KEPT_OUT, MOST_KEPT_OUT)
    if not issparse(examples.y):
        _, firsts = np.unique(examples.y[rows], return_index=True)
        rows = np.delete(rows, firsts)
    return rows[:wanted]


def _targets(examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Class numbers, or a matrix of tags."""
    return examples.y[rows].toarray() if issparse(examples.y) else examples.y[rows]


def _train(
    encoder: Encoder, texts: list[str], embeddings: np.ndarray, examples: Examples, rows: np.ndarray, progress: Progress
) -> dict[str, np.ndarray]:
    """The trained weights. With the device "auto", a training that the GPU has no room for starts again on the CPU."""

    def attempt() -> dict[str, np.ndarray]:
        embedder = _Embedder(encoder, texts)
        return _training.train_encoder(
            embedder.network,
            embedder.embed,
            embedder.lengths,
            embeddings[rows],
            _targets(examples, rows),
            pool=embeddings,
            weights=examples.row_weights[rows],
            progress=progress,
        )

    return encoder.on_any_device(attempt)


class _Embedder:
    """A copy of an encoder's network, and the windows of the training texts."""

    def __init__(self, encoder: Encoder, texts: list[str]) -> None:
        assert encoder.windows is not None
        self.network, self.windows, self.device = encoder.copy_of_network(), encoder.windows, encoder.device
        self.by_text = [_spread(self.windows.cut(ids)) for ids in self.windows.tokenize(texts)]
        self.lengths = np.array([sum(map(len, windows)) for windows in self.by_text])

    def embed(self, rows: np.ndarray) -> Tensor:
        """The mean by tokens of each text's windows, with gradients."""
        windows = [window for row in rows for window in self.by_text[row]]
        owners = np.repeat(np.arange(len(rows)), [len(self.by_text[row]) for row in rows])
        input_ids, attention_mask = (torch.from_numpy(array).to(self.device) for array in self.windows.padded(windows))
        step = max(TOKENS_WITH_GRADIENTS // input_ids.shape[1], 1)
        if len(windows) <= step:
            embeddings = self.network.embed(input_ids, attention_mask)
        else:  # the backward pass computes each part again, which bounds the memory
            parts = zip(input_ids.split(step), attention_mask.split(step), strict=True)
            embeddings = torch.cat([checkpoint(self.network.embed, *part, use_reentrant=False) for part in parts])
        tokens = torch.from_numpy(owners == np.arange(len(rows))[:, None]).to(self.device) * attention_mask.sum(dim=1)
        return tokens / tokens.sum(dim=1, keepdim=True).clamp(min=1) @ embeddings


def _spread(windows: list[np.ndarray]) -> list[np.ndarray]:
    """At most `MOST_WINDOWS`, with the first and the last among them."""
    positions = np.linspace(0, len(windows) - 1, min(len(windows), MOST_WINDOWS)).round().astype(int)
    return [windows[i] for i in positions]
