"""Random changes to a batch of images (n, channels, height, width), on its own device."""

import torch
from torch import Tensor


def flip(images: Tensor) -> Tensor:
    """Mirror each image, left to right, with a probability of one half."""
    mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    return torch.where(mirrored, images.flip(3), images)


def crop(images: Tensor) -> Tensor:
    """Shift each image by up to a sixteenth of each side, repeating its edges."""
    n_images, _, height, width = images.shape

    def shifted(side: int) -> Tensor:
        reach = max(side // 16, 1)
        shifts = torch.randint(-reach, reach + 1, (n_images, 1), device=images.device)
        return (torch.arange(side, device=images.device) + shifts).clamp_(0, side - 1)

    each = torch.arange(n_images, device=images.device)[:, None, None]
    return images[each, :, shifted(height)[:, :, None], shifted(width)[:, None]].permute(0, 3, 1, 2)


AUGMENTATIONS = {"flip": flip, "crop": crop}
