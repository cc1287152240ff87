"""What users pass, as checked arrays: tables, images, labels, weights and the attribute."""

from skfairdc.inputs._archives import archive_members, read_file
from skfairdc.inputs._columns import is_free_text, is_quantity, read_numbers
from skfairdc.inputs._containers import (
    Table,
    as_columns,
    as_dense,
    as_pandas,
    as_table,
    from_torch,
    is_documents,
    split_named_columns,
    take_rows,
)
from skfairdc.inputs._dtypes import Dtypes
from skfairdc.inputs._encoded import EncodedRows, PlainRows
from skfairdc.inputs._encoding import IntegerEncoder, PlainEncoder, TableEncoder
from skfairdc.inputs._factored import FactoredPlainRows, FactoredRows
from skfairdc.inputs._files import ImageFiles, PixelCache
from skfairdc.inputs._images import (
    IMAGE_SUFFIXES,
    ImageEncoder,
    ImageRows,
    as_inputs,
    is_images,
    read_chunks,
)
from skfairdc.inputs._matching import check_length, check_same_order
from skfairdc.inputs._parameters import check_parameters
from skfairdc.inputs._proxies import check_label_is_not_attribute, duplicating_columns
from skfairdc.inputs._ranks import Ranks
from skfairdc.inputs._repeats import warn_of_repeats
from skfairdc.inputs._sample import Sample, read_persons, read_sample
from skfairdc.inputs._schema import Schema
from skfairdc.inputs._seeds import draw_seed
from skfairdc.inputs._sensitive import (
    FEWEST_ROWS,
    Attribute,
    Groups,
    check_missing_attribute,
    check_spellings,
    plain_name,
    read_attribute,
    weights_of_known,
)
from skfairdc.inputs._spelling import meaning, plain
from skfairdc.inputs._targets import (
    class_codes,
    class_costs,
    learn_classes,
    positive_index,
    read_labels,
    read_quantities,
    read_weights,
)
from skfairdc.inputs._validation import HINT, read_validation

__all__ = [
    "FEWEST_ROWS",
    "HINT",
    "IMAGE_SUFFIXES",
    "Attribute",
    "Dtypes",
    "EncodedRows",
    "FactoredPlainRows",
    "FactoredRows",
    "Groups",
    "ImageEncoder",
    "ImageFiles",
    "ImageRows",
    "IntegerEncoder",
    "PixelCache",
    "PlainEncoder",
    "PlainRows",
    "Ranks",
    "Sample",
    "Schema",
    "Table",
    "TableEncoder",
    "archive_members",
    "as_columns",
    "as_dense",
    "as_inputs",
    "as_pandas",
    "as_table",
    "check_label_is_not_attribute",
    "check_length",
    "check_missing_attribute",
    "check_parameters",
    "check_same_order",
    "check_spellings",
    "class_codes",
    "class_costs",
    "draw_seed",
    "duplicating_columns",
    "from_torch",
    "is_documents",
    "is_free_text",
    "is_images",
    "is_quantity",
    "learn_classes",
    "meaning",
    "plain",
    "plain_name",
    "positive_index",
    "read_attribute",
    "read_chunks",
    "read_file",
    "read_labels",
    "read_numbers",
    "read_persons",
    "read_quantities",
    "read_sample",
    "read_validation",
    "read_weights",
    "split_named_columns",
    "take_rows",
    "warn_of_repeats",
    "weights_of_known",
]
