"""Distance covariance and correlation: the checks, and the choice of algorithm."""

from collections.abc import Callable

import torch
from torch import Tensor

from skfairdc.nn.functional._blocked import blocked_covariance
from skfairdc.nn.functional._paired import paired_covariance
from skfairdc.nn.functional._sorted import sorted_covariance, sorted_variance


def distance_covariance(
    a: Tensor, b: Tensor, *, unbiased: bool = False, weights: Tensor | None = None
) -> Tensor:
    """The squared sample distance covariance, ``V_n = mean(A * B)``.

    A and B are the double-centred Euclidean distance matrices of the two samples. Neither is
    ever held whole: scalars against groups, or on a CPU against scalars, take O(n log n) time. All
    else takes O(n²) time, and memory is O(n), backward included. First derivatives are exact; tied
    rows do not pull on each other. Second derivatives are not provided.

    Parameters
    ----------
    a : Tensor of shape (n,) or (n, p)
        Predictions or features.
    b : Tensor of shape (n,) or (n, q)
        The attribute. A 1-D integer or boolean tensor holds group codes, which count as one-hot
        vectors. Anything else holds coordinates.
    unbiased : bool, default=False
        Give the U-statistic, whose mean under independence is 0. It may be negative, and it needs
        at least four rows.
    weights : Tensor of shape (n,), default=None
        Frequencies: a weight of 2 is the row written twice. No gradient flows to them.

    Returns
    -------
    Tensor of shape ()

    Examples
    --------
    >>> scores = torch.tensor([0.0, 0.0, 1.0, 1.0], requires_grad=True)
    >>> distance_covariance(scores, torch.tensor([0, 0, 1, 1]))
    tensor(0.3536, grad_fn=<DotBackward0>)
    """
    if a.is_mps:
        return _on_cpu(distance_covariance, a, b, unbiased, weights)
    n = a.shape[0] if a.ndim else 0
    if not (n and b.ndim and b.shape[0] == n):
        raise ValueError(
            f"a and b need the same number of rows, at least one; got the shapes {tuple(a.shape)} "
            f"and {tuple(b.shape)}."
        )
    if weights is not None:
        if weights.shape != (n,):
            raise ValueError(f"weights must have the shape ({n},); got {tuple(weights.shape)}.")
        weights = weights.detach()
    if unbiased and (n if weights is None else weights.sum()) <= 3:
        raise ValueError(
            "unbiased=True needs at least four rows, with weights counted as frequencies. "
            "Give more rows, or set unbiased=False."
        )

    a = _floating(a)
    if b.ndim > 1 or b.dtype.is_floating_point:
        return _covariance(a.reshape(n, -1), _floating(b).reshape(n, -1), weights, unbiased)
    groups = b if b.dtype is torch.int64 else b.long()
    if a.ndim > 1:
        if a.numel() > n:
            return _covariance(a.reshape(n, -1), groups, weights, unbiased)
        a = a.reshape(n)
    return sorted_covariance(a, groups, weights, unbiased)


def distance_correlation(
    a: Tensor, b: Tensor, *, unbiased: bool = False, weights: Tensor | None = None
) -> Tensor:
    """The squared distance correlation, ``V_n(a, b) / √(V_n(a, a) V_n(b, b))``.

    It is 0 if either sample is constant. Parameters and costs are those of
    :func:`distance_covariance`.
    """
    if a.is_mps:
        return _on_cpu(distance_correlation, a, b, unbiased, weights)
    covariance = distance_covariance(a, b, unbiased=unbiased, weights=weights)
    weights = (a.new_ones(len(a)) if weights is None else weights.detach()).double()

    def variance(sample: Tensor) -> Tensor:
        if sample.numel() == len(sample):
            return sorted_variance(sample.reshape(-1), weights, unbiased)
        return distance_covariance(sample, sample, unbiased=unbiased, weights=weights).double()

    holds_codes = b.ndim == 1 and not b.is_floating_point()
    product = variance(_floating(a)) * variance(b.long() if holds_codes else _floating(b))
    varies = product > 0
    return (covariance * varies * product.where(varies, 1).rsqrt()).to(covariance.dtype)


def _on_cpu(
    statistic: Callable[..., Tensor], a: Tensor, b: Tensor, unbiased: bool, weights: Tensor | None
) -> Tensor:
    """The sums cancel too much for float32, and Apple's GPUs have no float64."""
    weights = None if weights is None else weights.cpu()
    return statistic(a.cpu(), b.cpu(), unbiased=unbiased, weights=weights).float().to(a.device)


def _covariance(a: Tensor, b: Tensor, weights: Tensor | None, unbiased: bool) -> Tensor:
    """Of ``a`` (n, p) against ``b``: (n, q) floats or (n,) group codes."""
    if weights is not None and weights.is_cpu and 0 < len(rows := weights.nonzero()[:, 0]) < len(a):
        a, b, weights = (each.index_select(0, rows) for each in (a, b, weights))
    weights = (a.new_ones(len(a)) if weights is None else weights).double()
    scalars = a.is_cpu and a.shape == b.shape == (len(a), 1)
    solve = paired_covariance if scalars else blocked_covariance
    value, gradient = solve(a, b, weights, unbiased)
    value = value.to(a.dtype)
    # Terms worth zero hand the finished gradients to autograd, which then holds no block.
    if gradient is not None:
        value = value + ((a - a.detach()) * gradient.to(a.dtype)).sum()
    if b.requires_grad and (gradient := solve(b, a, weights, unbiased)[1]) is not None:
        value = value + ((b - b.detach()) * gradient.to(b.dtype)).sum()
    return value


def _floating(values: Tensor) -> Tensor:
    if values.dtype in (torch.float32, torch.float64):
        return values
    # Half precision cannot hold the sums, nor float32 a large integer.
    return values.float() if values.is_floating_point() else values.double()
