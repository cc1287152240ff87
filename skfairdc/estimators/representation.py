"""Features that have lost the attribute, from a variational autoencoder."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skfairdc._threads import serial_numpy
from skfairdc.estimators._base import BaseFair
from skfairdc.estimators._docs import documented
from skfairdc.estimators._rules import NETWORK_RULES
from skfairdc.inputs import TableEncoder, as_table, check_parameters, check_same_order, read_sample
from skfairdc.running import outputs_of
from skfairdc.steering import warn_of_duplicates
from skfairdc.training import train_autoencoder


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class FairRepresentation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseFair):
    """A table turned into a few features that are nearly independent of the attribute.

    Both methods are adaptations. FairDisCo's encoder (Liu et al., 2022) takes the attribute, and
    this one does not, so that ``transform`` needs none. Dist-Fair (Guo et al., 2022) follows only
    that paper's idea.

    Parameters
    ----------
    method : {"fairdisco", "dist_fair"}, default="fairdisco"
        The penalty: the distance between the groups' latent densities, or the distance
        correlation between the latent and the groups. A continuous attribute counts as quintiles.
    fairness_weight : "auto" or float, default="auto"
        The penalty's weight, beside an evidence bound in nats for each row. "auto" is 1,000 for
        "fairdisco" and 100 for "dist_fair"; nothing is steered.
    n_components : int, default=8
        The number of features.
    missing_attribute : {"raise", "ignore"}, default="raise"
        "ignore" leaves rows with no attribute out of the training, since the decoder needs it.
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Of the encoder, and reversed of the decoder. "auto" is one layer of 64.
    {parameters}

    Attributes
    ----------
    module_ : torch module
        From encoded inputs to the posterior's mean, which is what ``transform`` gives.

    See Also
    --------
    DistanceCovarianceClassifier : Decisions that hold a bound, which features alone cannot promise.

    References
    ----------
    J. Liu et al. (2022). "Fair representation learning: An alternative to mutual information". KDD.

    D. Guo et al. (2022). "Learning fair representations via distance correlation minimization".
    IEEE Transactions on Neural Networks and Learning Systems.

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> X, sex = adult.data[:2000], adult.sensitive_features[:2000]
    >>> encoder = FairRepresentation(n_components=4, max_epochs=5, random_state=0)
    >>> encoder.fit_transform(X, sensitive_features=sex).shape
    (2000, 4)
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
        check_parameters(self.get_params(), NETWORK_RULES)
        self._require_attribute(sensitive_features)
        self._forget("module_")
        check_same_order(
            X=X, y=y, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        X, options = as_table(X), (self.sensitive_type, self.missing_attribute)
        sample = read_sample(X, None, sample_weight, sensitive_features, *options)
        assert sample.attribute is not None
        self._learn_columns(sample)
        warn_of_duplicates(sample.X, sample.attribute)
        groups = sample.attribute.groups(sample.weights).by_appearance()
        with serial_numpy():
            encoder, nothing = TableEncoder(self.categorical_features), np.zeros((len(sample), 1))
            self.encoder_ = encoder.fit(sample.X, nothing, sample.row_weights)
            inputs, weights = encoder.rows(sample.X), sample.weights_where(groups.codes >= 0)
            self.module_, self.history_ = train_autoencoder(
                self.get_params(), inputs, len(encoder.mean_), groups, weights
            )
        self._n_features_out = self.n_components
        return self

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
