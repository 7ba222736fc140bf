import doctest
import inspect
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

import riskbound
from riskbound.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]

# A local search, or a solver with a tolerance, ends where the processor's rounding leads it.
DRIFT_BETWEEN_PROCESSORS = {"sweep.md": 0.005, "bias-variance.md": 0.002}


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"```(python|sh|text|toml)\n(.*?)```", text_of(page), re.DOTALL)


def assert_shown(shown, printed, drift):
    shown, printed = " ".join(shown.split()), " ".join(printed.split())
    if not drift:
        assert shown in printed
        return
    share = r"(0\.\d{3})"
    pieces = re.split(share, shown)
    found = re.search(share.join(map(re.escape, pieces[::2])), printed)
    assert found, (shown, printed)
    expected = [float(each) for each in pieces[1::2]]
    assert [float(each) for each in found.groups()] == pytest.approx(expected, abs=drift)


def other_program(line):
    if not shutil.which(program := line.split()[0]):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_the_examples_run_and_print_what_is_shown(page, command, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, ""
    for kind, content in examples(page):
        if kind == "python":
            exec(content, names)
            printed += capsys.readouterr().out
        elif kind == "toml":
            Path("policy.toml").write_text(content, encoding="utf-8")
        elif kind == "text":
            assert_shown(content, printed, DRIFT_BETWEEN_PROCESSORS.get(page.name, 0))
            if page == ROOT / "README.md":
                assert content.split() == printed.split(), "the README shows a whole output"
        for line in content.splitlines() if kind == "sh" else []:
            if line.startswith("riskbound "):
                status, out, errors = command(*shlex.split(line)[1:])
            else:
                status, out, errors = other_program(line)
            assert status == 0, errors
            printed += out
    plt.close("all")
    assert printed
    for picture in re.findall(r"!\[[^\]]*\]\(([^)]+)\)", text_of(page)):
        drawn = tmp_path / Path(picture).name
        assert drawn.exists() or page.parent.name != "examples", f"nothing draws {picture}"
        if drawn.exists() and os.environ.get("RISKBOUND_REDRAW"):
            shutil.copy(drawn, page.parent / picture)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text_of(page)):
            path = page.parent / target if target else page
            assert path.is_file(), (page.name, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", text_of(path).lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_every_page_is_listed_for_the_menu():
    for page in (ROOT / "docs").rglob("*.md"):
        is_in_subfolder = page.parent.name != "docs" and page.name != "README.md"
        listing = page.with_name("README.md") if is_in_subfolder else ROOT / "docs/index.md"
        link = page.relative_to(listing.parent).as_posix()
        assert page == listing or f"]({link})" in text_of(listing), f"list {link} in {listing}"


def test_every_option_is_in_the_reference():
    reference = text_of("docs/commands.md")
    for name, each in typer.main.get_command(app).commands.items():
        assert f"`{name} " in reference
        for option in (option for param in each.params for option in param.opts):
            assert not option.startswith("--") or re.search(rf"`{option}[ `]", reference), option


MODULES = riskbound, riskbound.bounds, riskbound.generators
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]


def test_every_public_name_is_on_the_map():
    page = text_of("docs/api.md")
    assert [thing.__name__ for thing in PUBLIC if f"`{thing.__name__}`" not in page] == []


def entries(thing, section):
    """The names that a section of a NumPy docstring explains, or None without that section."""
    found = re.search(rf"^{section}\n-+\n(.*?)(?=^\w+\n-+$|\Z)", inspect.getdoc(thing), re.M | re.S)
    if found is None:
        return None
    headings = re.findall(r"^\**(\w+(?:, \w+)*)(?: : .*)?\n    \S", found[1], re.MULTILINE)
    return {name for heading in headings for name in heading.split(", ")}


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_each_public_name_explains_its_parameters_and_its_result(thing):
    explained = entries(thing, "Parameters")
    if explained is None and entries(thing, "Attributes"):
        return  # It is a result, which users never make themselves.
    assert (explained or set()) == set(inspect.signature(thing).parameters)
    assert inspect.isclass(thing) or entries(thing, "Returns")


@pytest.mark.slow
@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__name__)
def test_each_public_name_has_an_example_that_runs(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(thing.__doc__, {}, thing.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert (failed, attempted > 0) == (0, True)
