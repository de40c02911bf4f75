"""H. J. van Veen's one-shot recipe: ESZSL's factorisation with attributes that need no labels."""

import re
import warnings
from typing import Any, Self

import numpy as np
import sklearn
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_union

from .._core.arrays import Array, is_dask, to_numpy
from .._core.feature_names import as_table
from .._core.labels import warn_if_spelt_alike
from .._core.rows import as_matrix, example, require_finite, to_device_of
from .._scoring.functions import project
from .._scoring.prototypes import Explicit, Prototypes
from .._solves.eszsl import factor_weights
from .._solves.signatures import Signatures
from .._solves.training import as_targets, require_rows, statistics_of
from .base import as_vector
from .linear import LinearMap
from .scorer import Scorer, map_to_dense
from .zero_shot import SignatureClassifier, SignatureSpaceMixin

NEIGHBOURS = 5  # of each row, in the recipe's locally linear embedding


class OneShot(SignatureSpaceMixin, SignatureClassifier):
    """A linear classifier factored over unsupervised attributes, so that a few shots describe a new class.

        V = factor_weights(classifier's weights, class means of the attributes)        scores = x V S_shots'

    This is the recipe of MLWave/extremely-simple-one-shot-learning. `NearestMean` is usually far more accurate.
    The transformer and the classifier come from scikit-learn, and run on the CPU. V and the scoring stay in the library
    and on the device of X.

    Args:
        attributes: a transformer that makes the attributes. The default gives two PCA components and two components of
            a locally linear embedding.
        classifier: a linear classifier with `coef_`, whose intercept is dropped. The default is one-vs-rest logistic
            regression, with the liblinear solver where scikit-learn has it.

    Attributes:
        coef_: the matrix V, of shape (features, attributes).
        attributes_: the fitted transformer.
        classifier_: the fitted classifier.

    Examples:
        >>> from sklearn.datasets import load_digits
        >>> from sklearn.decomposition import PCA
        >>> from maxsep_gpu import OneShot
        >>> X, y = load_digits(return_X_y=True)
        >>> model = OneShot(PCA(8)).fit(X[y < 8], y[y < 8])
        >>> model.adapt(X[8:10], y[8:10]).classes_.tolist()  # one image of an 8, and one of a 9
        [8, 9]
    """

    savable = False  # its parts are arbitrary objects

    def __init__(self, attributes: Any = None, classifier: Any = None) -> None:
        self.attributes = attributes
        self.classifier = classifier

    def fit(self, X: Array, y: Any) -> Self:
        """Learn V from the seen classes, which are the candidates until `adapt` replaces them."""
        matrix, columns = as_table(X)
        rows, labels = _on_host(matrix, y)
        if np.all(labels == labels[0]):
            raise ValueError("y holds 1 class, but OneShot needs at least 2 seen classes")
        attributes = _default_attributes(rows) if self.attributes is None else clone(self.attributes)
        classifier = _logistic(rows, labels) if self.classifier is None else clone(self.classifier).fit(rows, labels)
        described = _class_means(attributes.fit_transform(rows, labels), labels, matrix)
        if self.attributes is None:
            _warn_if_disconnected(attributes["locallylinearembedding"])
        self.coef_ = factor_weights(to_device_of(_weights(classifier), matrix), described.vectors)
        self.attributes_, self.classifier_ = attributes, classifier
        self._candidates, self.seen_classes_ = described, described.labels
        return self._finish_fit(columns)

    def adapt(self, X: Array, y: Any) -> Self:
        """Make the classes of these shots the candidates, in place. Each is described by its mean attributes."""
        matrix = self._check_rows(X)
        rows, labels = _on_host(matrix, y)
        self._candidates = _class_means(self.attributes_.transform(rows), labels, matrix)
        return self

    def transform(self, X: Array) -> Array:
        """The rows in the space of the attributes, X V: (n, attributes), in float32 or wider."""
        X = self._check_rows(X)
        return map_to_dense(LinearMap(self.coef_), X, self._candidates.width)

    def _reference_array(self) -> Array:
        return self.coef_

    def _scorer_for(self, labels: np.ndarray, prototypes: Prototypes, rows: float) -> Scorer:
        # Centred attributes are nearly dependent, which makes V large. Its terms cancel, so V S' is taken in its type.
        return Scorer(labels, Explicit(project(self.coef_, prototypes).T))


def _default_attributes(rows: np.ndarray) -> FeatureUnion:
    n, d = rows.shape
    if n <= NEIGHBOURS or d < 2:
        raise ValueError(
            f"OneShot's default attributes need at least {NEIGHBOURS + 1} rows and 2 features, but X has {n} rows and "
            f"{d} feature(s); add rows, pass other attributes such as PCA(1), or use NearestMean"
        )
    embedding = LocallyLinearEmbedding(n_neighbors=NEIGHBOURS, n_components=2, random_state=1)
    return make_union(PCA(n_components=2, random_state=1), embedding)


def _logistic(rows: np.ndarray, labels: np.ndarray) -> OneVsRestClassifier:
    """The recipe's solver for as long as scikit-learn has it: 1.10 deprecates it, for removal in 1.12."""
    release = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))
    solver = "liblinear" if release < (1, 12) else "newton-cholesky"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The solver 'liblinear' was deprecated", FutureWarning)
        return OneVsRestClassifier(LogisticRegression(solver=solver, random_state=1)).fit(rows, labels)


def _on_host(X: Array, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if is_dask(X):
        raise TypeError("OneShot needs all rows on one machine; pass X.compute(), or use NearestMean")
    require_rows(X, y)
    rows = to_numpy(X).astype(np.float64, copy=False)
    require_finite(rows)
    return rows, as_targets(rows, as_vector(y))[0]


def _class_means(attributes: Any, labels: np.ndarray, X: Array) -> Signatures:
    statistics = statistics_of(as_matrix(attributes, "the output of attributes"), labels, with_gram=False)
    warn_if_spelt_alike(statistics.labels)
    return Signatures(statistics.labels, to_device_of(statistics.sums / statistics.counts[:, None], example(X)))


def _weights(classifier: Any) -> np.ndarray:
    """One row a class. A binary classifier has only the second class's row."""
    parts = classifier.estimators_ if isinstance(classifier, OneVsRestClassifier) else [classifier]
    if not all(hasattr(part, "coef_") for part in parts):
        raise TypeError(f"classifier must be linear, with a coef_ such as LogisticRegression's, got {classifier!r}")
    weights = np.vstack([part.coef_ for part in parts]).astype(np.float64)
    return np.vstack([-weights, weights]) if weights.shape[0] == 1 else weights


def _warn_if_disconnected(embedding: LocallyLinearEmbedding) -> None:
    pieces, _ = connected_components(embedding.nbrs_.kneighbors_graph(), directed=False)
    if pieces > 1:
        warnings.warn(
            f"the {embedding.n_neighbors}-neighbour graph is disconnected, in {pieces} components, so the locally "
            "linear embedding is arbitrary and results differ between machines; pass other attributes, such as "
            "PCA alone, or use NearestMean",
            stacklevel=3,
        )
