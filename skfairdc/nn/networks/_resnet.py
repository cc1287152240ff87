"""ResNet-18 (He et al., 2016), under torchvision's parameter names."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

from torch import Tensor, nn


class ResNet18(nn.Module):
    """With its defaults, it loads torchvision's and timm's published weights as they are.

    Parameters
    ----------
    n_outputs : int, default=1000
    hidden : sequence of int, default=()
        The widths of the head's hidden layers, between the 512 pooled features and ``fc``.
    n_channels : int, default=3
    small_stem : bool, default=False
        Begin with a 3×3 convolution of stride 1, which keeps more of a small image, for four
        times the work.
    """

    def __init__(
        self,
        n_outputs: int = 1000,
        hidden: Sequence[int] = (),
        n_channels: int = 3,
        small_stem: bool = False,
    ) -> None:
        super().__init__()
        self.design = {
            "n_outputs": n_outputs,
            "hidden": list(hidden),
            "n_channels": n_channels,
            "small_stem": small_stem,
        }
        self.conv1 = _convolution(n_channels, 64, *((3, 1) if small_stem else (7, 2)))
        self.bn1 = nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(n_inputs, width), _Block(width, width))
            for n_inputs, width in pairwise([64, 64, 128, 256, 512])
        )
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.hidden = nn.Sequential()
        for pair in pairwise([512, *hidden]):
            self.hidden.extend([nn.Linear(*pair), nn.ReLU()])
        self.fc = nn.Linear([512, *hidden][-1], n_outputs)

    def forward(self, images: Tensor) -> Tensor:
        values = self.maxpool(self.bn1(self.conv1(images)).relu_())
        for stage in (self.layer1, self.layer2, self.layer3, self.layer4):
            values = stage(values)
        return self.fc(self.hidden(self.avgpool(values).flatten(1)))

    def load_backbone(self, state: Mapping[str, Tensor]) -> Self:
        """Take every weight but the head's from a published state dict."""
        head = ("fc.", "hidden.")
        own = {name: value for name, value in self.state_dict().items() if name.startswith(head)}
        given = {name: value for name, value in state.items() if not name.startswith(head)}
        self.load_state_dict(given | own)
        return self


class _Block(nn.Module):
    def __init__(self, n_inputs: int, width: int) -> None:
        super().__init__()
        stride = width // n_inputs
        self.conv1, self.bn1 = _convolution(n_inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = _convolution(width, width, 3, 1), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [_convolution(n_inputs, width, 1, stride), nn.BatchNorm2d(width)]
            )

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.bn2(self.conv2(self.bn1(self.conv1(inputs)).relu_()))
        return (values + self.downsample(inputs)).relu_()


def _convolution(n_inputs: int, n_outputs: int, size: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(n_inputs, n_outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
