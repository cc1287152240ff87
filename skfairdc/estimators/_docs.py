"""Parameters and attributes that several estimators share, described once."""

import inspect
import re

_PARAMETERS = """
constraints : name, Parity, Bound or a list of them, default="demographic_parity"
    The other names are "equalized_odds", "equal_opportunity", "false_positive_rate_parity",
    "predictive_parity", "accuracy_parity" and, for parity at every threshold, "score_parity".
    Each stands for parity within ``max_gap``.
max_gap : float, default=0.02
    The ceiling on the gap of ``predict`` on new rows, for a constraint given by name.
confidence : float, default=None
    From 0.5 to 0.99: the constraints all hold on the population in at least this share of fits.
    By default they hold on average.
correction : bool or "known", default=True
    True moves the outputs along a group that the model infers. "known" reads each row's attribute
    to predict, from named columns of ``X`` or from ``sensitive_features``. False infers no group to
    predict: a network is then trained, or a wrapped classifier refitted, to meet the constraints
    by itself.
selection_rate : float, default=None
    The share of new rows that get the favourable class. For two classes.
threshold : float, default=None
    The probability above which the favourable class is chosen, before any correction. For two
    classes, and not together with ``selection_rate``.
objective : Payoff, default=None
    What ``predict`` is to earn the most of, for two classes. None is accuracy under
    ``class_weight``. The constraints and ``selection_rate`` still count heads.
pos_label : label, default=None
    The favourable class. Labels 0/1, ±1 and booleans need none.
class_weight : dict or "balanced", default=None
    The cost of an error on each class. It changes the loss, and not how the gap is measured.
agg : {"max", "mean"}, default="max"
    Whether ``max_gap`` bounds the widest pair of groups and the worst rate, or their mean.
fairness_weight : "auto" or float, default="auto"
    "auto" steers to the constraints, and finds λ. A number is the penalty's weight λ, with no
    steering and no correction. 0 gives an unconstrained model.
penalty : str or callable, default="distance_covariance"
    Or "logistic", "hinge", "linear", "adversarial", "mixup", "hgr", "fermi" or "fscl", each a
    class in ``skfairdc.nn``; or your own ``Penalty``, or function of a ``Batch``.
penalize : {"predictions", "features"}, default="predictions"
    What is made independent of the attribute.
feature_layer : str, default=None
    The submodule whose output is the features. By default, the last linear layer's input.
dual_step : float, default=0
    With a numeric weight, λ rises after each epoch by this times the mean penalty.
cv : "auto", int or float, default="auto"
    How many members are cross-fitted; or a fraction, for one model and that share of the rows
    held out. "auto" is 4, or 0.25 for a module of over a million parameters.
sensitive_type : {"auto", "categorical", "continuous"} or one per column, default="auto"
    As in :func:`skfairdc.metrics.delta_dp`.
missing_attribute : {"raise", "ignore"}, default="raise"
    "ignore" lets rows with no attribute train the task, and count in no rate that
    needs the missing column.
categorical_features : names, positions, mask or "from_dtype", default="from_dtype"
    Numeric columns that hold codes. Text and categorical columns always count.
encoding : "auto" or None, default="auto"
    None hands a numeric ``X``, or the pixels, to the network as they are: as floats, or as
    integers to a module that takes only those, such as one that embeds token ids.
hidden_layer_sizes : "auto", int or sequence of int, default="auto"
    Of the built-in network, or of the head of "resnet18". "auto" is one layer of 32,
    unless out-of-fold rows favour none or two; or for that head one of 100.
module : "resnet18", a torch module or its class, default=None
    In place of the built-in network. It maps a batch to a logit for each class, or to one logit
    for two, or to an object with such ``logits``. An instance is copied, and training starts from
    its weights.
augment : "flip", "crop", callable or list of them, default=None
    Random changes to each training batch of images.
max_epochs : "auto" or int, default="auto"
    The whole budget, which the stages of a fit share. "auto" follows the number of rows and the
    kind of network, as in the next parameters.
batch_size : "auto" or int, default="auto"
    The rows of a step.
learning_rate : "auto" or float, default="auto"
    At the top of the schedule.
weight_decay : "auto" or float, default="auto"
    The optimiser's.
optimizer : {"adamw", "adam", "sgd"} or a torch optimiser's class, default="adamw"
    "sgd" has a momentum of 0.9.
lr_schedule : {"one_cycle", "step", "constant"} or callable, default="one_cycle"
    A callable maps the share of training done to a factor on the learning rate.
callbacks : list of skorch callbacks, default=None
    They are copied for each stage of a fit. An ``LRScheduler`` replaces ``lr_schedule``.
device : "auto", str or torch.device, default="cpu"
    Where to train; "auto" takes a CUDA or Apple GPU if there is one, except for a small dense
    network. The fitted model is on the CPU.
warm_start : bool, default=False
    Carry on from the last fit.
verbose : int, default=0
    1 shows a progress bar, and 2 adds a line for each epoch.
random_state : int, RandomState or None, default=None
    Of the folds, the initial weights and the batches.
"""
_EVIDENCE = """
constraints_ : DataFrame
    A row for each ``constraint``: the bound ``asked``, the value ``expected`` on new rows with its
    95% interval from ``low`` to ``high``, whether it ``holds``, and the ``rows_needed`` where
    there are too few to tell. It and the next four are set when the model was steered, or
    measured on validation rows.
gap_ : float
    The gap expected on new rows, where that is the only constraint.
gap_interval_ : tuple of two floats
    A 95% interval for it.
changed_share_ : float
    The share of decisions that the correction changed. For a regressor, the share of rows that it
    moved to another of 28 quantile bins.
validation_score_ : float
    ``score`` on the rows that were steered on, if they have labels.
sensitive_columns_ : list of str
    The columns of ``X`` that were named as the attribute.
n_features_in_, feature_names_in_
    As in scikit-learn. Columns named as the attribute are not features.
"""
_DECISIONS = """
classes_ : array
    The labels, in sorted order.
threshold_ : float
    Given an operating point, the favourable class's probability above which it is chosen.
"""
_NETWORK = """
encoder_ : object
    Its ``transform`` gives the inputs of ``module_``.
module_ : torch module
    From encoded inputs to the final outputs, members and correction included.
history_ : skorch History
    For each epoch, ``train_loss``, ``penalty``, ``fairness_weight`` and any ``valid_loss``.
fairness_weight_ : float
    λ at the end of training.
"""
_DISTANCE_COVARIANCE = """
"Fair attribute classification via distance covariance", an anonymous submission for review.

G. Székely, M. Rizzo and N. Bakirov (2007). "Measuring and testing dependence by correlation of
distances". The Annals of Statistics 35(6).
"""


def documented[Kind: type](kind: Kind) -> Kind:
    """Fill in a docstring's placeholders. ``{parameters}`` is those that it does not describe.

    The signature takes the docstring's order, where a dataclass would put its bases' fields first.
    """
    own, signature = inspect.cleandoc(kind.__doc__ or ""), inspect.signature(kind.__init__)  # type: ignore[misc]
    names = [name for name in signature.parameters if f"\n{name} : " not in own]
    entries = re.split(r"\n(?=\S)", _PARAMETERS.strip())
    parameters = "\n".join(entry for entry in entries if entry.split(" : ")[0] in names)
    parts = {
        "parameters": parameters,
        "evidence": _EVIDENCE,
        "decisions": _DECISIONS,
        "network": _NETWORK,
        "references": _DISTANCE_COVARIANCE,
    }
    for name, text in parts.items():
        own = own.replace(f"{{{name}}}", text.strip())
    kind.__doc__ = own
    ordered = sorted(signature.parameters.values(), key=lambda each: own.find(f"\n{each.name} : "))
    kind.__init__.__signature__ = signature.replace(parameters=ordered)  # type: ignore[misc]
    return kind
