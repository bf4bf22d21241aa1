"""The documentation's examples run, its links resolve, and every public name has a complete docstring."""

import inspect
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from numpydoc.docscrape import NumpyDocString

import bizrec_widgets as bz
from bizrec_widgets.cases.schema.sheet_format import parse_schema
from bizrec_widgets.cli import main
from tools import api_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASE_COMMIT = "4e84009"
RELEASED_PAGES = ["README.md", "docs/data-scientists.md", "docs/formats.md", "docs/papers.md", "docs/teachers.md"]


def run_examples(text):
    """Run a page's Python and `bizrec` commands in order, and load its schemas."""
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, namespace)
        elif language == "toml":
            parse_schema(tomllib.loads(code))
        for line in re.findall("^bizrec (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
            assert result.exit_code == 0, (line, result.stderr)


def read_released_page(page):
    process = subprocess.run(
        ["git", "show", f"{RELEASE_COMMIT}:{page}"], cwd=ROOT, capture_output=True, encoding="utf-8"
    )
    if process.returncode:
        pytest.skip("This checkout lacks the history that holds the released docs.")
    return process.stdout


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # Dask's.
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    run_examples(text)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", RELEASED_PAGES)
@pytest.mark.slow
def test_released_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(read_released_page(page))


def test_api_page_matches_docstrings():
    text = api_page.PAGE_PATH.read_text(encoding="utf-8")
    assert text == api_page.render_api_page(), "Run: python -m tools.api_page"
    assert [name for name in bz.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("name", bz.__all__)
def test_public_docstring_documents_parameters_and_example(name):
    member = getattr(bz, name)
    methods = dict(api_page.iter_public_methods(member)) if isinstance(member, type) else {}
    for title, documented in ({name: member} | methods).items():
        docstring = NumpyDocString(inspect.cleandoc(documented.__doc__ or ""))
        assert docstring["Summary"], title
        assert any(">>>" in line for line in docstring["Examples"]), title
        if docstring["Attributes"] and not docstring["Parameters"]:
            continue  # A result class, which users never instantiate.
        inherited = NumpyDocString(inspect.getdoc(bz.Panel))["Parameters"] if is_panel(documented) else []
        entries = [*docstring["Parameters"], *docstring["Attributes"], *inherited]
        described = set(re.findall(r"\w+", " ".join(entry.name or entry.type for entry in entries)))
        parameters = set(inspect.signature(documented).parameters) - {"self"}
        assert {name for name in parameters - described if not name.startswith("_")} == set(), title


def is_panel(member):
    return isinstance(member, type) and issubclass(member, bz.Panel)
