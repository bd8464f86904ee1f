"""The manual as a site: `make docs`.

Every page is plain Markdown, so that it reads the same on GitHub. The directives that a site needs are added here.
"""

import re
from importlib.metadata import version as installed

project = html_title = "cachegap"
release = installed(project)
copyright = "the cachegap authors"
extensions = ["myst_parser"]
html_theme = "furo"
myst_heading_anchors = 4

README = """```{include} ../README.md
:relative-docs: docs/
:relative-images:
:end-before: "## Documentation"
```
"""
CHANGELOG = """```{include} ../CHANGELOG.md
:relative-docs: docs/
```
"""


def sidebar(index):
    """Each section of the index is one group of pages."""
    for section in index.split("\n## ")[1:]:
        pages = "\n".join(re.findall(r"\]\((.*?)\.md\)", section))
        yield f"```{{toctree}}\n:caption: {section.splitlines()[0]}\n:hidden:\n\n{pages}\n```\n"


def add_directives(app, page, source):
    if page == "index":
        source[0] = "\n".join([README, *sidebar(source[0])])
    elif page == "CHANGELOG":
        source[0] = CHANGELOG


def setup(app):
    app.connect("source-read", add_directives)
