"""Makes the site's menu from the manual's own lists of pages, which are plain Markdown.

Each section of docs/index.md is a group of the menu. A subfolder's README.md orders its pages.
"""

import re

from sphinx.application import Sphinx

# The first link of a list item or of a table's row: its text, and its page.
LISTED_PAGE = re.compile(r"^[-|] \[([^\]]+)\]\(([^)#]+)\.md\)", re.MULTILINE)
PAGE_OF_SAME_FOLDER = re.compile(r"\]\(([\w-]+)\.md[)#]")


def hidden_menu(entries: list[str], *options: str) -> str:
    return "\n".join(["", "", "```{toctree}", ":hidden:", *options, "", *entries, "```", ""])


def main_menu(contents: str) -> str:
    menu = hidden_menu(["docs/index"])
    for section in contents.split("\n## ")[1:]:
        heading = section.splitlines()[0]
        entries = [f"{text} <docs/{page}>" for text, page in LISTED_PAGE.findall(section)]
        menu += hidden_menu(entries, f":caption: {heading}")
    return menu


def append_menu(app: Sphinx, page: str, source: list[str]) -> None:
    if page == app.config.root_doc:
        source[0] += main_menu((app.srcdir / "docs/index.md").read_text(encoding="utf-8"))
    elif page == "docs/api":
        source[0] += hidden_menu(["reference/*"], ":glob:")
    elif page.endswith("/README"):
        pages = dict.fromkeys(PAGE_OF_SAME_FOLDER.findall(source[0]))
        source[0] += hidden_menu(list(pages))


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_menu)
