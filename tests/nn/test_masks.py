import copy
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from skfairdc.nn import MLP, add_masks, draw_weights, fix_masks, remove_masks, shrink
from skfairdc.nn.masks._masks import _largest
from skfairdc.nn.networks import StackedMLP

IMAGES = torch.randn(6, 3, 8, 8, generator=torch.Generator().manual_seed(0))


def convolutional():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(
            nn.Conv2d(3, 10, (3, 2)), nn.BatchNorm2d(10), nn.ReLU(), nn.Flatten(), nn.Linear(420, 2)
        )


def scores_of(layer):
    return layer.parametrizations.weight[0].scores


def test_the_straight_through_gradient_by_hand():
    layer = nn.Linear(3, 1, bias=False)
    layer.weight.data = torch.tensor([[2.0, -3.0, 5.0]])
    add_masks(layer, torch.ones(1, 3), remaining_ratio=2 / 3)
    scores_of(layer).data = torch.tensor([[-0.9, 0.1, 0.5]])
    output = layer.eval()(torch.tensor([[1.0, 10.0, 100.0]]))
    assert output.item() == 2 * 1 + 5 * 100
    (7 * output).backward()
    # sign(score) · weight · input · 7, for the pruned weight too
    assert scores_of(layer).grad.tolist() == [[-14.0, -210.0, 3500.0]]


def test_a_shared_score_gets_the_sum_of_its_weights_gradients():
    module = convolutional()
    weight = module[0].weight.detach().clone()
    add_masks(module, IMAGES, 0.5, "kernel")
    scores, slope = scores_of(module[0]), torch.rand_like(weight)
    module[0].weight.backward(slope)
    assert_close(scores.grad, scores.sign() * (weight * slope).sum((2, 3), keepdim=True))


@given(st.lists(st.integers(0, 3), min_size=12, max_size=12), st.integers(1, 6))
def test_exactly_the_count_is_kept_whatever_the_ties(values, count):
    sizes = torch.tensor(values, dtype=torch.float32).view(2, 6)
    kept = _largest(sizes.clone(), count)
    assert kept.sum(1).tolist() == [count, count]
    assert_close((kept * sizes).sum(1), sizes.topk(count).values.sum(1))


@pytest.mark.parametrize(
    ("pattern", "shared", "scores"),
    [("element", 1, 180), ("row", 2, 90), ("kernel", 6, 30), ("filter", 18, 10)],
)
@pytest.mark.parametrize("ratio", [0.001, 0.13, 0.8, 1])
@pytest.mark.parametrize("tied", [False, True])
def test_each_layer_keeps_the_documented_count(pattern, shared, scores, ratio, tied):
    module = convolutional()
    add_masks(module, IMAGES, ratio, pattern)
    if tied:
        for layer in (module[0], module[4]):
            scores_of(layer).data.fill_(1)
    masks = remove_masks(module)
    blocks = masks["0.weight"].view(scores, shared)
    assert blocks.all(1).sum() == blocks.any(1).sum() == max(round(ratio * scores), 1)
    assert masks["4.weight"].sum() == round(max(ratio, 1 / 32) * 840)
    assert masks["4.weight"].any(1).all()


def test_the_head_is_the_layer_that_gives_the_outputs_and_none_is_cut_off():
    class HeadFirst(nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.body = nn.Linear(8, 7), nn.Linear(3, 8)

        def forward(self, inputs):
            return self.head(self.body(inputs).relu())

    module = HeadFirst()
    add_masks(module, torch.ones(2, 3), 0.001, "filter")
    masks = remove_masks(module)
    assert masks["head.weight"].sum(1).tolist() == [1] * 7
    assert sorted(masks["body.weight"].sum(1).tolist()) == [0] * 7 + [3]


def test_the_members_of_a_stack_are_ranked_apart():
    class Outputs(StackedMLP):
        def forward(self, inputs):
            return super().forward(inputs)[0]

    stack = Outputs(3, [10, 20, 2])
    add_masks(stack, torch.ones(2, 10), 0.25)
    scores_of(stack[0]).data[0] *= 100
    assert remove_masks(stack)["0.weight"].sum((1, 2)).tolist() == [50, 50, 50]


def descend(module, steps=20):
    optimizer = torch.optim.AdamW(module.parameters(), lr=0.05, weight_decay=1)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        losses.append(nn.functional.cross_entropy(module(IMAGES), torch.arange(6) % 2))
        losses[-1].backward()
        optimizer.step()
    return [loss.item() for loss in losses]


def test_a_search_changes_no_weight_and_fine_tuning_no_mask():
    module = convolutional()
    before = copy.deepcopy(dict(module.named_parameters()))
    add_masks(module, IMAGES, 0.3, generator=torch.Generator().manual_seed(0))
    losses = descend(module)
    masks = remove_masks(module)
    assert losses[-1] < losses[0] / 2
    assert type(module[0]) is nn.Conv2d
    for name, weight in module.named_parameters():
        assert torch.equal(weight, before[name] * masks.get(name, 1))

    fix_masks(module, masks)
    descend(module)
    assert_close(remove_masks(module), masks)
    for name, weight in module.named_parameters():
        changed = weight != before[name] * masks.get(name, 1)
        assert torch.equal(changed, masks.get(name, torch.zeros_like(changed)))


def test_layers_that_share_a_weight_get_a_mask_each():
    module = nn.Sequential(nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(6, 2))
    module[1].weight = module[0].weight
    add_masks(module, torch.ones(2, 6), 0.5)
    masks = remove_masks(module)
    assert all(torch.equal(module.get_parameter(name) != 0, mask) for name, mask in masks.items())


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.LayerNorm(3), "no linear or convolutional layer"),
        (nn.utils.parametrizations.weight_norm(nn.Linear(3, 2)), "computes its weight"),
        (nn.utils.spectral_norm(nn.Linear(3, 2)), "computes its weight"),
    ],
)
def test_what_cannot_be_masked_is_refused(module, message):
    with pytest.raises(ValueError, match=message):
        add_masks(module, torch.ones(2, 3), 0.5)


@pytest.mark.parametrize(
    ("init", "fan", "kurtosis"),
    [
        ("signed_constant", 400, 1),
        ("kaiming_uniform", 400, 1.8),
        ("kaiming_normal", 400, 3),
        ("xavier_normal", 600, 3),
    ],
)
@pytest.mark.parametrize(("norm", "share"), [(nn.Identity, 0.1), (nn.BatchNorm1d, 1)])
def test_each_initialisation_has_its_law(init, fan, kurtosis, norm, share):
    module = nn.Sequential(nn.Conv1d(100, 50, 4), norm(50))
    draw_weights(module, init, 0.1, torch.Generator().manual_seed(0))
    standard = module[0].weight.detach() / math.sqrt(2 / (fan * share))
    moments = [standard.pow(power).mean().item() for power in (1, 2, 4)]
    assert moments == pytest.approx([0, 1, kurtosis], rel=0.06, abs=0.03)
    assert not module[0].bias.any()


def test_a_shrunk_network_is_smaller_and_gives_the_same_outputs():
    module, inputs = MLP([20, 512, 512, 2], torch.Generator().manual_seed(0)), torch.randn(99, 20)
    module[0].bias.data.normal_()
    add_masks(module, inputs, 0.05, generator=torch.Generator().manual_seed(0))
    remove_masks(module)
    small = shrink(module)
    assert len(small[2].weight) <= 51 < len(module[2].weight)
    assert hasattr(small[0], "layer")
    for rows in (inputs, inputs[:1]):
        assert_close(small(rows), module(rows))


def test_a_shrunk_convolution_skips_its_empty_filters():
    module = convolutional().eval()
    add_masks(module, IMAGES, 0.3, "filter")
    remove_masks(module)
    small = shrink(module)
    assert small[0].narrow.weight.shape[0] == 3
    assert_close(small(IMAGES), module(IMAGES))
