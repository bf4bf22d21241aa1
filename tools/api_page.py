"""Write docs/api.md from the docstrings: `python -m tools.api_page`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import bizrec_widgets as bz

PAGE_PATH = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """\
# API

<!-- Written by `python -m tools.api_page`. Change the docstrings, and run it again. -->

All names are in `bizrec_widgets`, imported as `bz`. `help(name)` gives the parameters, the return value and an example.
An invalid file or argument raises `InputError`.

The Data panel's corrections and findings are functions in `bizrec_widgets.cases.editing`
and `bizrec_widgets.cases.overview`.
Charts are functions from data frames to Altair charts, in `bizrec_widgets.charts`.
"""
LAYERS_BY_SECTION = {
    "Cases": ("io", "cases", "attributes", "errors"),
    "Recommenders": ("recommenders",),
    "Models, and writing a recommender": ("scoring", "model"),
    "Evaluation and tuning": ("evaluation", "_utils"),
    "Diversity": ("diversity",),
    "Advice and reports": ("explanation", "advice"),
    "Campaigns": ("campaign",),
    "The workbench": ("workspace", "widgets"),
}


def get_public_members() -> dict[str, object]:
    """Return the exports of `bz` by name."""
    return {name: getattr(bz, name) for name in bz.__all__}


def iter_public_methods(cls: type) -> Iterator[tuple[str, object]]:
    """Yield the name and function of each method of `cls` whose docstring has an example."""
    seen_names = set()
    for owner in cls.__mro__:
        is_listed_elsewhere = owner is not cls and owner.__name__ in bz.__all__
        if is_listed_elsewhere or not owner.__module__.startswith("bizrec_widgets"):
            return
        for name, member in vars(owner).items():
            if isinstance(member, property | cached_property) or name.startswith("_") or name in seen_names:
                continue
            seen_names.add(name)
            method = getattr(cls, name, None)
            if callable(method) and "Examples\n" in (getattr(member, "__doc__", None) or ""):
                yield name, method


def format_signature(name: str, member: object) -> str:
    """Return `name` with the parameter names and defaults of `member`, without annotations."""
    if not callable(member) or (isinstance(member, type) and issubclass(member, Exception)):
        return name
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return name + re.sub(r"<[^>]*>", "…", str(inspect.Signature(parameters)))


def format_table_row(name: str, member: object) -> str:
    """Return the Markdown table row with the signature and the docstring summary of `member`."""
    summary = " ".join(NumpyDocString(inspect.getdoc(member) or "")["Summary"])
    return (
        "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{format_signature(name, member)}`", summary)) + " |"
    )


def render_api_page() -> str:
    lines = [INTRODUCTION]
    for title, layers in LAYERS_BY_SECTION.items():
        lines += [f"## {title}\n", "| Name | What it is |", "|---|---|"]
        for name, member in get_public_members().items():
            if member.__module__.split(".")[1] in layers:
                lines.append(format_table_row(name, member))
                methods = iter_public_methods(member) if isinstance(member, type) else ()
                lines += [format_table_row(f"{name}.{method_name}", method) for method_name, method in methods]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE_PATH.write_text(render_api_page(), encoding="utf-8")
