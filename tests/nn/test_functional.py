import dcor
import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skfairdc.nn.functional import _blocked, _sorted, distance_correlation, distance_covariance


@st.composite
def samples(draw):
    """Values on a grid, so that many tie; groups or coordinates; whole weights, some of them 0."""
    n = draw(st.integers(4, 70))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels = draw(st.sampled_from([1, 3, 10**6]))
    a = rng.integers(levels, size=(n, *draw(st.sampled_from([(), (), (1,), (3,)])))) / levels
    if draw(st.integers(0, 3)):
        b = rng.integers(draw(st.just(2) | st.integers(2, 50)), size=n)
    else:
        b = rng.integers(5, size=(n, *draw(st.sampled_from([(), (2,)])))) / 3
    weights = rng.integers(4, size=n) if draw(st.booleans()) else None
    assume(weights is None or weights.sum() >= 4)
    return a, b, weights


def tensors(a, b, weights):
    return (
        torch.tensor(a, requires_grad=True),
        torch.tensor(b, requires_grad=b.dtype.kind == "f"),
        None if weights is None else torch.tensor(weights),
    )


def written_out(sample, weights):
    """A matrix with one-hot groups, and with each row as often as its weight says."""
    points = sample if sample.is_floating_point() else torch.eye(50).double()[sample]
    points = points.reshape(len(points), -1)
    return points if weights is None else points.repeat_interleave(weights, dim=0)


def definition(a, b, unbiased):
    n = len(a)

    def centred(points):
        d = torch.linalg.vector_norm(points[:, None] - points, dim=2)
        if not unbiased:
            return d - d.mean(0) - d.mean(1, keepdim=True) + d.mean()
        d = d - (d.sum(0) + d.sum(1, keepdim=True)) / (n - 2) + d.sum() / ((n - 1) * (n - 2))
        return d * (1 - torch.eye(n))

    return (centred(a) * centred(b)).sum() / (n * (n - 3) if unbiased else n**2)


@given(samples(), st.booleans())
def test_values_equal_dcor(sample, unbiased):
    a, b, weights = tensors(*sample)
    plain = [written_out(side, weights).detach().numpy() for side in (a, b)]
    oracle = dcor.u_distance_stats_sqr if unbiased else dcor.distance_stats_sqr
    expected = oracle(*plain, method="naive")
    options = {"unbiased": unbiased, "weights": weights}
    assert_allclose(distance_covariance(a, b, **options).item(), expected.covariance_xy, atol=1e-12)
    if min(expected.variance_x, expected.variance_y) > 1e-9:
        correlation = distance_correlation(a, b, **options).item()
        assert_allclose(correlation, expected.correlation_xy, atol=1e-8)


@given(samples(), st.booleans())
def test_gradients_equal_the_definition(sample, unbiased):
    a, b, weights = tensors(*sample)
    leaves = [side for side in (a, b) if side.requires_grad]
    ours = distance_covariance(a, b, unbiased=unbiased, weights=weights)
    theirs = definition(written_out(a, weights), written_out(b, weights), unbiased)
    gradients = [torch.autograd.grad(3 * value, leaves) for value in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-12, rtol=1e-9)


@pytest.mark.parametrize("width", [1, 3])
def test_gradient_of_the_correlation_equals_finite_differences(width):
    a = torch.rand(12, width, generator=torch.Generator().manual_seed(0)).double()
    groups = torch.arange(12) % 3
    assert torch.autograd.gradcheck(lambda a: distance_correlation(a, groups), a.requires_grad_())


@pytest.mark.parametrize("n_groups", [2, 7])
def test_sorting_and_many_blocks_agree_on_many_rows(n_groups):
    generator = torch.Generator().manual_seed(0)
    groups = torch.randint(n_groups, (1500,), generator=generator)
    a = (torch.rand(1500, generator=generator).double() + groups / 9).round(decimals=2)
    assert len(a) ** 2 > _blocked._BLOCK_CELLS
    a.requires_grad_()
    values = [distance_covariance(a, b) for b in (groups, torch.eye(n_groups).double()[groups])]
    torch.testing.assert_close(*values, atol=1e-13, rtol=0)
    torch.testing.assert_close(*(torch.autograd.grad(v, a) for v in values), atol=1e-13, rtol=0)


@pytest.mark.parametrize("n_rows", [1, 2, 1024, 1500])
@pytest.mark.parametrize("decimals", [1, 9])
def test_two_scalars_sorted_agree_with_blocks(n_rows, decimals):
    a, noise, weights = torch.rand(3, n_rows, 1).double()
    a, b = (each.round(decimals=decimals).requires_grad_() for each in (a, a**2 + noise))
    padded = torch.nn.functional.pad(a, (0, 1))  # the same distances, but no longer scalars
    values = [distance_covariance(each, b, weights=weights[:, 0]) for each in (a, padded)]
    torch.testing.assert_close(*values, atol=1e-13, rtol=0)
    gradients = [torch.autograd.grad(value, [a, b]) for value in values]
    torch.testing.assert_close(*gradients, atol=1e-11, rtol=0)


def test_the_lines_that_a_gpu_runs_give_what_numpy_gives():
    rng = np.random.default_rng(0)
    arrays = rng.integers(9, size=40) / 9, rng.integers(4, size=40), rng.random(40)
    on_tensors = _sorted.gradient(*map(torch.tensor, arrays), False)
    assert_allclose(on_tensors, _sorted.gradient(*arrays, False), atol=1e-15)


@pytest.mark.parametrize("shape", [(9,), (9, 3)])
def test_no_value_is_read_back_from_the_device(shape):
    a = torch.empty(shape, device="meta", requires_grad=True)
    distance_covariance(a, torch.empty(9, dtype=torch.long, device="meta")).backward()
    assert a.grad.shape == shape


def test_backward_holds_memory_in_proportion_to_the_rows():
    a, b = torch.rand(2000, 3, requires_grad=True), torch.rand(2000, 2)
    held = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: held.append(t.numel()) or t, lambda t: t
    ):
        distance_covariance(a, b).backward()
    assert 0 < sum(held) <= 2 * a.numel()


def test_float32_is_accurate_on_clustered_points():
    generator = torch.Generator().manual_seed(0)
    groups = torch.arange(200) % 3
    a = (100 + torch.eye(3)[groups] + 1e-3 * torch.rand(200, 3, generator=generator)).repeat(2, 1)
    single, double = a.clone().requires_grad_(), a.double().requires_grad_()
    values = [distance_covariance(points, groups.repeat(2)) for points in (single, double)]
    sum(values).backward()
    assert_allclose(values[0].item(), values[1].item(), rtol=1e-6)
    assert_allclose(single.grad, double.grad, atol=1e-7)


@pytest.mark.parametrize("shape", [(6,), (6, 3)])
@pytest.mark.parametrize(
    ("groups", "weights"),
    [
        ([0] * 6, None),
        ([5] * 6, None),
        ([0, 1] * 3, torch.zeros(6)),
        ([0, 1, 2] * 2, torch.zeros(6)),
    ],
)
def test_one_group_or_no_weight_gives_zero(shape, groups, weights):
    a = torch.rand(shape, requires_grad=True)
    value = distance_covariance(a, torch.tensor(groups), weights=weights)
    value.backward()
    assert_allclose(value.item(), 0, atol=1e-12)
    assert_allclose(a.grad, 0, atol=1e-12)


def test_constant_values_have_no_correlation_and_finite_gradients():
    a = torch.full((6,), 0.1, requires_grad=True)
    value = distance_correlation(a, torch.arange(6) % 2)
    value.backward()
    assert value == 0
    assert a.grad.isfinite().all()


@pytest.mark.parametrize("codes", [[-1, 1], [10**9, 10**9 + 1], [True, False]])
def test_any_codes_name_the_same_groups(codes):
    a, groups = torch.linspace(0, 1, 9), torch.tensor([0, 0, 0, 1, 0, 1, 1, 0, 1])
    renamed = torch.tensor(codes)[groups]
    torch.testing.assert_close(distance_covariance(a, renamed), distance_covariance(a, groups))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (5, {}, "same number"),
        (3, {"unbiased": True}, "four"),
        (3, {"weights": torch.ones(2)}, "weights"),
    ],
)
def test_bad_arguments_are_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        distance_covariance(torch.rand(3), torch.rand(rows), **options)
