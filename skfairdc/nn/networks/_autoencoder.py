"""A variational autoencoder whose decoder is told the group, so that its latent need not be."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from skfairdc.nn.networks._mlp import MLP


class Autoencoder(nn.Module):
    """The first ``n_numbers`` inputs are Gaussian, and the rest are 0 or 1."""

    def __init__(
        self, n_inputs: int, n_numbers: int, n_groups: int, hidden: list[int], n_latent: int
    ) -> None:
        super().__init__()
        self.n_numbers, self.n_groups = n_numbers, n_groups
        self.design = {
            "n_inputs": n_inputs,
            "n_numbers": n_numbers,
            "n_groups": n_groups,
            "hidden": hidden,
            "n_latent": n_latent,
        }
        self.encoder = MLP([n_inputs, *hidden, 2 * n_latent])
        self.decoder = MLP([n_latent + n_groups, *hidden[::-1], n_inputs])

    def forward(self, inputs: Tensor) -> Tensor:
        """The posterior's mean."""
        return self.encoder(inputs).chunk(2, dim=1)[0]

    def losses(self, inputs: Tensor, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's negative evidence bound, and its posterior's mean and variance."""
        mean, log_variance = self.encoder(inputs).chunk(2, dim=1)
        variance, split = log_variance.exp(), self.n_numbers
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean)
        decoded = self.decoder(torch.cat([latent, one_hot(groups, self.n_groups)], dim=1))
        # A noise of half a deviation. Under a whole one, an independent column is not worth coding.
        numbers = 2 * (decoded[:, :split] - inputs[:, :split]).square()
        marks = binary_cross_entropy_with_logits(
            decoded[:, split:], inputs[:, split:], reduction="none"
        )
        divergence = (mean.square() + variance - log_variance - 1) / 2
        return numbers.sum(1) + marks.sum(1) + divergence.sum(1), mean, variance


def density_distance(mean: Tensor, variance: Tensor, groups: Tensor, shares: Tensor) -> Tensor:
    """FairDisCo's Σ_s p_s² ∫ (q(z|s) − q(z))² dz, for rows of diagonal Gaussian posteriors.

    ``groups`` are one-hot, and ``shares`` sum to 1. Two posteriors overlap by
    k_ij = Π_d N(μ_id − μ_jd; 0, v_id + v_jd).
    """
    centred = (groups - shares @ groups) * shares[:, None]
    # Autograd would keep and revisit each (d, n, n) array, so the gradients are written out.
    with torch.no_grad():
        means, variances = mean.T.contiguous(), variance.T.contiguous()
        precision = (variances[:, :, None] + variances[:, None]).reciprocal_()
        apart = means[:, :, None] - means[:, None]
        pull = apart * precision
        exponents = (precision / (2 * math.pi)).log_().addcmul_(apart, pull, value=-1).sum(0)
        terms = exponents.div_(2).exp_().mul_(centred @ centred.T)
        by_mean = -2 * torch.mul(pull, terms, out=apart).sum(2).T
        by_variance = pull.square_().sub_(precision).mul_(terms).sum(2).T
    changes = (mean - mean.detach()) * by_mean + (variance - variance.detach()) * by_variance
    return terms.sum() + changes.sum()
