"""Renders a page for each public name from its docstring, and links the manual to those pages."""

import inspect
import re
import shutil
from functools import cached_property
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import riskbound

PUBLIC = {
    name: module
    for module in (riskbound, riskbound.bounds, riskbound.generators)
    for name in module.__all__
}

# Members that other parts of riskbound use, and that are no part of the public interface.
INTERNAL_MEMBERS = {
    "as_stored",
    "deciding",
    "estimator_",
    "findings",
    "goal_",
    "is_of_table",
    "known_rows",
    "may_predict_numbers",
    "prepared",
    "sides",
    "training_attack",
}

# These are also commands, so in a guide the word need not mean the function.
COMMANDS = {"certify", "compare", "diagnose", "sweep"}


def shown_members(cls: type) -> list[str]:
    """List riskbound's own methods of a class, and the properties that its docstring leaves out."""
    if cls is riskbound.Attack:
        return []
    attributes = re.findall(r"^(\w+(?:, \w+)*)(?: :|$)", inspect.getdoc(cls) or "", re.MULTILINE)
    hidden = INTERNAL_MEMBERS | set(", ".join(attributes).split(", "))
    members = []
    for base in cls.__mro__:
        if not base.__module__.startswith("riskbound"):
            continue
        for name in vars(base):
            # scikit-learn adds a set_fit_request and its like to each estimator's own class.
            if name.startswith("_") or name.endswith("_request") or name in hidden:
                continue
            member = getattr(cls, name, None)
            if inspect.isroutine(member) or isinstance(member, property | cached_property):
                members.append(name)
    return list(dict.fromkeys(members))


def page_of(name: str) -> str:
    module = PUBLIC[name]
    thing = getattr(module, name)
    lines = [name, "=" * len(name), "", f".. currentmodule:: {module.__name__}", ""]
    lines += [f"``from {module.__name__} import {name}``", ""]
    if inspect.isclass(thing):
        lines += [f".. autoclass:: {name}", ""]
        for member in shown_members(thing):
            is_property = isinstance(getattr(thing, member), property | cached_property)
            lines.append(f"   .. auto{'property' if is_property else 'method'}:: {member}")
    else:
        lines.append(f".. autofunction:: {name}")
    return "\n".join(lines) + "\n"


def write_pages(app: Sphinx) -> None:
    folder = app.srcdir / "docs/reference"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, module in PUBLIC.items():
        # `Sweep` and `sweep` need two files, also where file names ignore case.
        kind = "class" if inspect.isclass(getattr(module, name)) else "function"
        (folder / f"{kind}-{name}.rst").write_text(page_of(name), encoding="utf-8")


def hide_constructor_of_result(
    app: Sphinx, kind: str, name: str, thing: Any, *others: Any
) -> tuple[str, None] | None:
    """Leave out the arguments of a class that users get back, and never make themselves."""
    docstring = thing.__doc__ or ""
    is_result = kind == "class" and "Attributes\n" in docstring and "Parameters\n" not in docstring
    return ("", None) if is_result else None


def link_to_type(match: re.Match[str]) -> str:
    return f"`~{PUBLIC[match[1]].__name__}.{match[1]}`" if match[1] in PUBLIC else match[0]


def tidy_docstring(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, lines: list[str]
) -> None:
    """Turn a docstring's "docs/checks.md" into a link, so that the build checks it."""
    for number, line in enumerate(lines):
        linked = re.sub(r"\b(docs/[\w/-]+)\.md", r":doc:`/\1`", line)
        # Napoleon puts two hyphens after a parameter's name, and leaves its type unlinked.
        linked = linked.replace(" -- ", " – ")
        lines[number] = re.sub(r"(?<!\*)\*([A-Z]\w+)\*(?!\*)", link_to_type, linked)


def link_to_reference(app: Sphinx, document: nodes.document) -> None:
    """Turn each public name that a Markdown page sets as code into a link to its page."""
    page = app.env.docname
    if page.startswith("docs/reference/"):
        return
    for code in list(document.findall(nodes.literal)):
        name = code.astext()
        is_in_prose = isinstance(code.parent, nodes.paragraph)
        if name in PUBLIC and is_in_prose and (page == "docs/api" or name not in COMMANDS):
            target = f"{PUBLIC[name].__name__}.{name}"
            link = pending_xref(refdomain="py", reftype="obj", reftarget=target, refwarn=True)
            code.replace_self(link)
            link.append(code)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-signature", hide_constructor_of_result)
    app.connect("autodoc-process-docstring", tidy_docstring)
    app.connect("doctree-read", link_to_reference)
