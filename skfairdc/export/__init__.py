"""A fitted model outside the process: the saved schema, its migration, and ONNX."""

from skfairdc.export._migration import alias_format_1_modules
from skfairdc.export._onnx import to_onnx
from skfairdc.export._state import flatten, restore

__all__ = ["alias_format_1_modules", "flatten", "restore", "to_onnx"]
