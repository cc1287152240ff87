"""The manual's build. It runs the gallery, and pytest runs the examples in the pages."""

import logging
import re

import skfairdc

# A dependency of the theme has every library log at INFO, and shap then prints its workings.
logging.getLogger("shap").setLevel(logging.WARNING)

project, release = "skfairdc", skfairdc.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
smartquotes = False  # quotes in docstrings are code

html_theme, html_title = "furo", "skfairdc"
html_static_path, html_css_files = ["_static"], ["manual.css"]
html_show_copyright = False
copybutton_prompt_text, copybutton_prompt_is_regexp = r">>> |\.\.\. ", True

autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # What is inherited from these is other libraries' to document.
    "inherited-members": "BaseEstimator, _MetadataRequester, _SetOutputMixin, ClassifierMixin, "
    "RegressorMixin, TransformerMixin, ClassNamePrefixFeaturesOutMixin, Module, Sequential, "
    "BaseException, tuple",
    "exclude-members": "set_fit_request, set_predict_request, set_predict_proba_request, "
    "set_score_request",
}
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"(faces\w*|cluster|text)\.py$",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "notebook_extensions": set(),
}


def keep_pairs_whole(app, name, source):
    """No line break within "accuracy / gap" in a table."""
    source[0] = re.sub(r"(?<=\d) / (?=\d+\.\d)", "\N{NO-BREAK SPACE}/\N{NO-BREAK SPACE}", source[0])


def trim_examples(app, name, source):
    """Drop the empty line that doctest needs at the end of an example."""
    source[0] = re.sub(r"\n\n```$", "\n```", source[0], flags=re.MULTILINE)


def setup(app):
    app.connect("source-read", trim_examples)
    app.connect("source-read", keep_pairs_whole)
