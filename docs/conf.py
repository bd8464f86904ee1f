"""The manual as a site: `make docs`."""

from importlib.metadata import version as installed

project = html_title = "cachegap"
release = installed(project)
copyright = "the cachegap authors"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "code"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True


def name_the_module(app, what, name, target, options, lines):
    """Without this, the docstrings of several modules would run together."""
    if what == "module":
        lines[:0] = [f".. rubric:: `{name.removeprefix('cachegap.')}`", ""]


def setup(app):
    app.connect("autodoc-process-docstring", name_the_module)
