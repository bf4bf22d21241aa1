"""The explanation of one item's score, and its HTML rendering."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup

Paths = list[tuple[pd.DataFrame, float]]


class Explanation(NamedTuple):
    """The evidence for an item's score, as returned by `bz.explain` and `Advice.explain`.

    Attributes
    ----------
    name : str
        The item's name.
    score : float
        Its score.
    parts : dict
        The components of a blended score, which sum to `score`.
    cases : pandas.DataFrame
        The most similar cases that the method used, and the nearest of them that hold the item: `case_id`,
        `case`, `has it`, `similarity`, and the similarity in each attribute.
    paths : list
        The paths in the case graph that contribute most: the nodes of each, and its fraction of the walk's score.
    reason : str
        The strongest evidence, in a sentence.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Hybrid().fit(bz.sample("bi_consultancy"))
    >>> why = bz.explain(model, "Revenue", {"process": "Sales", "industry": "Water"})
    >>> why.name, list(why.parts)
    ('Revenue', ['case_based', 'random_walk'])
    """

    name: str
    score: float
    parts: dict[str, float]
    cases: pd.DataFrame
    paths: Paths
    reason: str

    def _repr_html_(self) -> str:
        """Render the reason, with the details collapsed."""
        details = markup.render_tag(
            "details", markup.render_tag("summary", "Details"), render_explanation_details(self)
        )
        return markup.wrap_with_stylesheet(
            markup.render_heading(f"Why {self.name}?"), markup.render_tag("p", self.reason), details
        )


def render_explanation_details(
    explanation: Explanation, render_case_link: Callable[[str, str], Markup] | None = None
) -> Markup:
    """Render the similar cases, score components and paths. `render_case_link` takes a case's id and name."""
    sections = []
    cases = explanation.cases
    if len(cases):
        names = (
            list(map(render_case_link, cases["case_id"], cases["case"], strict=True))
            if render_case_link
            else cases["case"]
        )
        columns = {
            "Similar case": names,
            "Alike": [markup.render_bar(similarity, f"{similarity:.0%}") for similarity in cases["similarity"]],
            "Has it": [
                markup.render_tag("span", "✓ yes", kind="bz-match") if has_item else "no"
                for has_item in cases["has it"]
            ],
        }
        sections.append(markup.render_table(columns))
    if explanation.parts:
        total = sum(map(abs, explanation.parts.values())) or 1
        columns = {
            "Part of the score": [name.replace("_", " ").capitalize() for name in explanation.parts],
            "": [markup.render_bar(abs(part) / total) for part in explanation.parts.values()],
            f"Together {explanation.score:.3f}": list(map(markup.render_change, explanation.parts.values())),
        }
        sections.append(markup.render_table(columns))
    if explanation.paths:
        sections.append(render_paths_table(explanation.paths))
    return markup.join_markup(sections) or markup.render_hint(f"The score is {explanation.score:.3g}. It has no parts.")


def render_paths_table(paths: Paths) -> Markup:
    """Render the paths from the query to an item, each with its fraction of the item's score."""
    path_labels = [" → ".join(nodes["label"]) for nodes, _ in paths]
    shares = [share for _, share in paths]
    columns = {
        "From the client to the item": [*path_labels, "all other paths"],
        "Share": [f"{share:.1%}" for share in [*shares, max(1 - sum(shares), 0)]],
    }
    return markup.render_table(columns)
