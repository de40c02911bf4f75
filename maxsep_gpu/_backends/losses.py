"""Cross-entropy with margins or with class probabilities, composed from a backend's operations.

With class probabilities t (after smoothing and class weights), a row's loss is sum(t) logsumexp(z) - <t, z>.
"""

import math

from .._core.arrays import Array, cast, compute_dtype, device, is_torch, namespace
from .interface import Backend, Reduction, ScoreOptions, Target
from .portable import ignoring_float_errors


def row_losses(x: Array, backend: Backend, options: ScoreOptions, target: Target) -> tuple[Array, Array | None]:
    """Each row's loss, and its weight in the mean. Without labels, each row's log-sum-exp."""
    if target.labels is None:
        return backend.logsumexp(x, options), None
    if target.fits_kernel:
        return backend.cross_entropy(x, options, target)
    products, options = inner_products(x, backend, options)
    if target.margins is None:
        return _with_probabilities(products, backend, options, target)
    return backend.cross_entropy(_less_margins(products, target), options, target._replace(margins=None))


def inner_products(x: Array, backend: Backend, options: ScoreOptions) -> tuple[Array, ScoreOptions]:
    """The rows' inner products with the prototypes, in the compute type, and the options that make them logits."""
    x = cast(x, compute_dtype(x))
    products = backend.project(x, ScoreOptions(normalize=options.normalize)) if options.simplex else x
    return products, ScoreOptions(options.radius, bias=options.bias, simplex=False)


def target_mass(target: Target, products: Array) -> Array:
    """Class probabilities after label smoothing and class weights."""
    mass = cast(target.labels, products.dtype)
    if target.smoothing:
        mass = (1 - target.smoothing) * mass + target.smoothing / products.shape[1]
    return mass if target.weight is None else mass * target.weight


def weighted_logits(products: Array, options: ScoreOptions, mass: Array) -> Array:
    """Each row's sum of mass times logit. A class with a bias of -inf and no mass adds nothing, rather than NaN."""
    xp = namespace(products)
    total = options.radius * xp.sum(mass * products, axis=1)
    if options.bias is None:
        return total
    bias = xp.where((mass == 0) & (options.bias == -math.inf), xp.zeros_like(options.bias), options.bias)
    return total + xp.sum(mass * bias, axis=1)


def label_columns(labels: Array, n_classes: int) -> Array:
    """The labels as valid indices. One that is ignored or out of range becomes 0, and decides its row's loss itself."""
    xp = namespace(labels)
    return xp.where((labels >= 0) & (labels < n_classes), labels, xp.zeros_like(labels))


@ignoring_float_errors
def _with_probabilities(x: Array, backend: Backend, options: ScoreOptions, target: Target) -> tuple[Array, Array]:
    xp, mass = namespace(x), target_mass(target, x)
    losses = xp.sum(mass, axis=1) * backend.logsumexp(x, options) - weighted_logits(x, options, mass)
    return losses, xp.ones_like(losses)


def _less_margins(products: Array, target: Target) -> Array:
    labels, margins = label_columns(target.labels, products.shape[1])[:, None], target.margins[:, None]
    if is_torch(products):
        return products.scatter_add(1, labels, -margins)
    xp = namespace(products)
    return xp.where(xp.arange(products.shape[1], device=device(products)) == labels, products - margins, products)


@ignoring_float_errors
def reduce(losses: Array, shares: Array, reduction: Reduction) -> Array:
    """The rows' losses, their sum, or their weighted mean. As in torch, the mean of no rows is NaN."""
    if reduction == "none":
        return losses
    xp = namespace(losses)
    return xp.sum(losses) if reduction == "sum" else xp.sum(losses) / xp.sum(shares)
