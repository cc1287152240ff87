"""What users pass, turned into checked arrays: tables, labels, weights and the attribute."""

from skfairdc.inputs._containers import (
    Table,
    as_pandas,
    as_table,
    check_length,
    split_named_columns,
)
from skfairdc.inputs._encoding import PlainEncoder, TableEncoder
from skfairdc.inputs._sensitive import Attribute, Groups, read_attribute
from skfairdc.inputs._targets import positive_index, read_labels, read_weights

__all__ = [
    "Attribute",
    "Groups",
    "PlainEncoder",
    "Table",
    "TableEncoder",
    "as_pandas",
    "as_table",
    "check_length",
    "positive_index",
    "read_attribute",
    "read_labels",
    "read_weights",
    "split_named_columns",
]
