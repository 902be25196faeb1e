"""Sphinx's settings for the manual, which `make docs` builds from the Markdown pages here."""

import fslab

project = "fslab"
release = fslab.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4  # as on GitHub
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False  # it would take the words before a colon for a type
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"fslab {release}"
html_show_copyright = False
html_copy_source = False
