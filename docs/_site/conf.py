"""Sphinx's settings for the manual. `make docs` builds it."""

import sys
from pathlib import Path

import riskbound

sys.path.insert(0, str(Path(__file__).parent))

project = "riskbound"
release = riskbound.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    # The files beside this one.
    "site_formulas",
    "site_navigation",
    "site_reference",
]

# The source folder is the whole repository, so that a relative link means the same on the site as
# in plain Markdown. A link to a file that is no page becomes a download.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "audit", "benchmarks", "build", "src", "tests", "docs/_site"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 6
# As on GitHub, "$5 or $10" is no formula.
myst_dmath_allow_digits = False
myst_dmath_double_inline = True
highlight_language = "none"
# Curly quotes and long dashes would spoil the values and flags that the text names.
smartquotes = False

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme = "furo"
html_title = f"riskbound {release}"
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_extra_path = ["extra"]
html_copy_source = False
html_show_copyright = False
