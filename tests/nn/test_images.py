import pytest
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

from skfairdc.nn import ResNet18
from skfairdc.nn.networks import AUGMENTATIONS


def test_resnet18_has_the_published_size():
    assert sum(weight.numel() for weight in ResNet18().parameters()) == 11_689_512


def test_published_weights_load_and_recognise_a_photograph():
    try:
        state = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    except (HfHubHTTPError, LocalEntryNotFoundError):
        pytest.skip("the published weights cannot be downloaded")
    whole = ResNet18().eval()
    whole.load_state_dict(state)
    pixels = torch.tensor(load_sample_image("flower.jpg")[::2, 100:540:2]) / 255
    image = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    assert 985 in whole(image.permute(2, 0, 1)[None]).topk(3).indices  # ImageNet's daisy
    assert torch.equal(ResNet18(2, [100]).load_backbone(state).conv1.weight, whole.conv1.weight)


def test_flip_mirrors_about_half():
    images = torch.arange(6.0).view(1, 1, 2, 3).expand(200, 2, 2, 3)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        flipped = AUGMENTATIONS["flip"](images)
    kinds, counts = flipped.unique(dim=0, return_counts=True)
    assert torch.equal(kinds, torch.stack([images[0], images[0].flip(2)]))
    assert counts.min() > 80


def test_crop_shifts_each_image_by_itself_and_its_channels_alike():
    grid = torch.stack(torch.meshgrid(torch.arange(32.0), torch.arange(16.0), indexing="ij"))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        moves = AUGMENTATIONS["crop"](grid.expand(300, 2, 32, 16)) - grid
    inside = moves[:, :, 2:-2, 1:-1].flatten(2)
    assert (inside == inside[..., :1]).all()
    assert inside[..., 0].unique(dim=0).tolist() == [
        [y, x] for y in range(-2, 3) for x in (-1, 0, 1)
    ]
