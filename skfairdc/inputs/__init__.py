"""What users pass, as checked arrays: tables, images, labels, weights and the attribute."""

from skfairdc.inputs._containers import (
    Table,
    as_columns,
    as_dense,
    as_pandas,
    as_table,
    check_length,
    check_same_order,
    split_named_columns,
)
from skfairdc.inputs._encoded import EncodedRows
from skfairdc.inputs._encoding import PlainEncoder, TableEncoder
from skfairdc.inputs._factored import FactoredRows
from skfairdc.inputs._files import ImageFiles, read_file
from skfairdc.inputs._images import IMAGE_SUFFIXES, ImageEncoder, ImageRows, as_inputs, is_images
from skfairdc.inputs._proxies import duplicating_columns
from skfairdc.inputs._seeds import draw_seed
from skfairdc.inputs._sensitive import (
    FEWEST_ROWS,
    Attribute,
    Groups,
    check_spellings,
    known_rows,
    read_attribute,
)
from skfairdc.inputs._targets import positive_index, read_labels, read_weights

__all__ = [
    "FEWEST_ROWS",
    "IMAGE_SUFFIXES",
    "Attribute",
    "EncodedRows",
    "FactoredRows",
    "Groups",
    "ImageEncoder",
    "ImageFiles",
    "ImageRows",
    "PlainEncoder",
    "Table",
    "TableEncoder",
    "as_columns",
    "as_dense",
    "as_inputs",
    "as_pandas",
    "as_table",
    "check_length",
    "check_same_order",
    "check_spellings",
    "draw_seed",
    "duplicating_columns",
    "is_images",
    "known_rows",
    "positive_index",
    "read_attribute",
    "read_file",
    "read_labels",
    "read_weights",
    "split_named_columns",
]
