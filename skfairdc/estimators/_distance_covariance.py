"""Networks trained under the distance-covariance penalty."""

from dataclasses import dataclass

from skfairdc.estimators._classifier import BaseNetworkClassifier
from skfairdc.estimators._regressor import BaseNetworkRegressor


@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceClassifier(BaseNetworkClassifier):
    """A network whose decisions hold a gap between groups, trained under distance covariance.

    It takes a raw table, predicts without the attribute, and predicts the same each time.

    Parameters
    ----------
    constraints : str, default="demographic_parity"
        Or "equalized_odds", or "equal_opportunity".
    fairness_weight : "auto" or float, default="auto"
        "auto" steers the gap to ``max_gap``. A number is the penalty's weight λ, with no steering
        and no correction. 0 gives an unconstrained model.
    max_gap : float, default=0.02
        The ceiling on the expected gap of ``predict`` on new rows. Read only under "auto".
    agg : {"max", "mean"}, default="max"
        Whether ``max_gap`` bounds the widest pair of groups and the worst rate, or their mean.
    correction : bool, default=True
        Whether the gap may be closed by multipliers on a group that the model infers. If False, it
        is closed by the penalty's weight alone, which takes several fits and costs accuracy.
    pos_label : label, default=None
        The favourable class, for equal opportunity. Labels 0/1, ±1 and booleans need none.
    class_weight : dict or "balanced", default=None
        The cost of an error on each class. It changes the loss, and not how the gap is measured.
    penalize : {"predictions", "features"}, default="predictions"
        What is made independent of the attribute.
    feature_layer : str, default=None
        The submodule whose output is the features. By default, the last linear layer's input.
    dual_step : float, default=0
        With a numeric weight, λ rises after each epoch by this times the mean penalty.
    sensitive_type : {"auto", "categorical", "continuous"} or one per column, default="auto"
        As in :func:`skfairdc.metrics.delta_dp`.
    missing_attribute : {"raise", "ignore"}, default="raise"
        "ignore" lets rows with no attribute train the task, and count in no penalty or gap.
    categorical_features : names, positions, mask or "from_dtype", default="from_dtype"
        Numeric columns that hold codes. Text and categorical columns always count.
    encoding : "auto" or None, default="auto"
        None hands a numeric ``X``, or the pixels, to the network as they are.
    hidden_layer_sizes : "auto", int or sequence of int, default="auto"
        Of the built-in network, or of the head of "resnet18". "auto" is one layer of 32, or 100.
    module : "resnet18", a torch module or its class, default=None
        In place of the built-in network. It maps a float batch to a logit for each class, or to
        one logit for two. An instance is copied, and training starts from its weights.
    augment : "flip", "crop", callable or list of them, default=None
        Random changes to each training batch of images.
    max_epochs, batch_size, learning_rate, weight_decay : "auto" or number, default="auto"
        "auto" follows the number of rows and the kind of network.
    optimizer : {"adamw", "adam", "sgd"} or a torch optimiser's class, default="adamw"
        "sgd" has a momentum of 0.9.
    lr_schedule : {"one_cycle", "step", "constant"} or callable, default="one_cycle"
        A callable maps the share of training done to a factor on the learning rate.
    callbacks : list of skorch callbacks, default=None
        They are copied for each fit. An ``LRScheduler`` replaces ``lr_schedule``.
    device : "auto", str or torch.device, default="cpu"
        Where to train; "auto" takes a CUDA GPU if there is one. The fitted model is on the CPU.
    warm_start : bool, default=False
        Carry on from the last fit.
    verbose : int, default=0
        1 shows a progress bar, and 2 adds a line for each epoch.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn. Columns named as the attribute are not features.
    sensitive_columns_ : list of str
        The columns named as the attribute.
    encoder_ : object
        Its ``transform`` gives the inputs of ``module_``.
    module_ : torch module
        From encoded inputs to the final logits, members and correction included.
    history_ : skorch History
        For each epoch, ``train_loss``, ``penalty``, ``fairness_weight`` and any ``valid_loss``.
    fairness_weight_ : float
        λ at the end of training.
    gap_ : float
        The gap expected on new rows. It and the next three are set under "auto", or when there
        are validation rows.
    gap_interval_ : tuple of two floats
        A 95% interval for it.
    changed_share_ : float
        The share of decisions that the correction changed.
    validation_score_ : float
        ``score`` on the rows that were steered on.

    Examples
    --------
    >>> from skfairdc.datasets import load_adult
    >>> adult = load_adult()
    >>> model = DistanceCovarianceClassifier(max_gap=0.05, random_state=0)
    >>> _ = model.fit(adult.data, adult.target, sensitive_features=adult.sensitive_features)
    >>> round(model.gap_, 2)
    0.05
    """


@dataclass(kw_only=True, repr=False, eq=False)
class DistanceCovarianceRegressor(BaseNetworkRegressor):
    """A network for a quantity, whose predictions are distributed alike in every group.

    ``max_gap`` and ``gap_`` are in the units of :func:`skfairdc.metrics.delta_ks`. The loss is the
    squared error of the standardised target, which is also what ``module_`` outputs. Parameters
    and attributes are those of :class:`DistanceCovarianceClassifier`, less the ones about classes.

    Attributes
    ----------
    target_mean_, target_scale_ : float
        A prediction is ``target_mean_ + target_scale_ * output``.
    changed_share_ : float
        The share of rows that the correction moved to another of 32 quantile bins.
    """
