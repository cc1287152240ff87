"""The package's one warning."""

import inspect
import os
import traceback
import warnings
from itertools import takewhile
from pathlib import Path


class FairnessWarning(UserWarning):
    """A model is less fair, less useful or less well measured than was asked.

    It is also raised for rows that are unlike those on which a model's gap was measured.
    """


def warn(message: str) -> None:
    """Point at the caller of the package, however deep this is."""
    package = str(Path(__file__).parent) + os.sep
    frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    depth = len(list(takewhile(lambda name: name.startswith(package), frames)))
    warnings.warn(message, FairnessWarning, stacklevel=depth + 1)
