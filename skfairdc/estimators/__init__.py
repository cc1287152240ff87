"""The public estimators, a module each. Saved models name these modules, so they must not move."""

from skfairdc.export import alias_format_1_modules

alias_format_1_modules()
