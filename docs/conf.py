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
