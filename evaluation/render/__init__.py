"""A document of blocks, and how it is written to the terminal, HTML, Markdown and LaTeX."""
