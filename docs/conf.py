"""The manual as a site. `make docs` builds it."""

project, html_title, html_theme = "cstg", "cstg", "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinxcontrib.mermaid"]
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["mermaid"]
myst_heading_anchors = 3
