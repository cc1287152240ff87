"""Features that have lost the attribute, from a variational autoencoder."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from skfairdc.estimators._fair import BaseFair
from skfairdc.estimators._modules import hidden_widths
from skfairdc.estimators._parameters import check_parameters
from skfairdc.estimators._recipe import epochs_for, given
from skfairdc.estimators._scoring import outputs_of
from skfairdc.inputs import TableEncoder, as_table, check_same_order, draw_seed, read_sample
from skfairdc.nn.networks import Autoencoder
from skfairdc.training import (
    OPTIMIZERS,
    SCHEDULES,
    AutoencoderObjective,
    Recipe,
    Rows,
    default_modes,
    seeded,
    serial_numpy,
    train,
    training_device,
)

_WEIGHTS = {"fairdisco": 1000, "dist_fair": 100}


@dataclass(kw_only=True, repr=False, eq=False)
class FairRepresentation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseFair):
    """A table turned into a few features that are nearly independent of the attribute.

    Both methods are adaptations. FairDisCo's encoder (Liu et al., 2022) takes the attribute, and
    this one does not, so that ``transform`` needs none. Dist-Fair (Guo et al., 2022) follows only
    that paper's idea. Parameters not listed are those of :class:`DistanceCovarianceClassifier`.

    Parameters
    ----------
    method : {"fairdisco", "dist_fair"}, default="fairdisco"
        The penalty: the distance between the groups' latent densities, or the distance
        correlation between the latent and the groups. A continuous attribute counts as quintiles.
    fairness_weight : "auto" or float, default="auto"
        The penalty's weight, beside an evidence bound in nats for each row. "auto" is 1,000 for
        "fairdisco" and 100 for "dist_fair"; nothing is steered.
    n_components : int, default=8
    missing_attribute : {"raise", "ignore"}, default="raise"
        "ignore" leaves rows with no attribute out of the training, since the decoder needs it.
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Of the encoder, and reversed of the decoder. "auto" is one layer of 64.

    Attributes
    ----------
    module_ : torch module
        From encoded inputs to the posterior's mean, which is what ``transform`` gives.
    """

    method: str = "fairdisco"
    fairness_weight: Any = "auto"
    n_components: int = 8
    hidden_layer_sizes: Any = "auto"
    sensitive_type: Any = "auto"
    missing_attribute: str = "raise"
    categorical_features: Any = "from_dtype"
    max_epochs: Any = "auto"
    batch_size: Any = "auto"
    learning_rate: Any = "auto"
    device: Any = "cpu"
    verbose: int = 0
    random_state: Any = None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> Self:
        """Train the autoencoder. ``y`` is not used."""
        check_parameters(self.get_params())
        self._require_attribute(sensitive_features)
        self._forget("module_")
        check_same_order(
            X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        X, options = as_table(X), (self.sensitive_type, self.missing_attribute)
        sample = read_sample(X, np.zeros(X.shape[0]), sample_weight, sensitive_features, *options)
        self._learn_columns(sample)
        self._warn_of_duplicates(sample)
        encoder = TableEncoder(self.categorical_features)
        self.encoder_ = encoder.fit(sample.X, sample.y[:, None], sample.row_weights)
        codes, names = sample.groups
        inputs = self.encoder_.rows(sample.X)
        rows = Rows(inputs, sample.y, codes, sample.frequencies)

        recipe = self._recipe(len(rows))
        hidden = hidden_widths(self.hidden_layer_sizes, (64,))
        with seeded(recipe.seed, recipe.device), serial_numpy(), default_modes():
            widths = rows.inputs.shape[1], len(self.encoder_.mean_), len(names)
            module = Autoencoder(*widths, hidden, self.n_components)
            objective = AutoencoderObjective(
                self.method, given(self.fairness_weight, _WEIGHTS[self.method])
            )
            self.history_ = train(module, objective, rows, None, recipe)
        self.module_: nn.Module = module
        self._n_features_out = self.n_components
        return self

    def _recipe(self, n_rows: int) -> Recipe:
        batch_size = given(self.batch_size, 256)
        return Recipe(
            max_epochs=given(self.max_epochs, epochs_for(1000, n_rows, batch_size, fewest=3)),
            batch_size=batch_size,
            learning_rate=given(self.learning_rate, 0.01),
            optimizer=OPTIMIZERS["adam"],
            schedule=SCHEDULES["one_cycle"],
            dual_step=0,
            callbacks=[],
            augmentations=[],
            device=training_device(self.device),
            verbose=self.verbose,
            seed=draw_seed(self.random_state),
        )

    def transform(self, X: Any) -> np.ndarray:
        """The features of each row, of shape (n, n_components)."""
        check_is_fitted(self, "module_")
        inputs = self.encoder_.rows(self._inputs(X))
        return outputs_of(self.module_, inputs, self._n_features_out, "cpu", torch.float64).numpy()

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the features. ``input_features`` may have the attribute's named columns."""
        check_is_fitted(self, "module_")
        if input_features is not None:
            input_features = [
                each for each in input_features if each not in self.sensitive_columns_
            ]
        return super().get_feature_names_out(input_features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
