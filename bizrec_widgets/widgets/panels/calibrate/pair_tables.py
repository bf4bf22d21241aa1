"""HTML for a similarity table: a clickable grid of value pairs, and a list of the overridden pairs."""

import json
from collections.abc import Container, Sequence

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.measures import SimilarityTable
from bizrec_widgets.errors import pluralize
from bizrec_widgets.widgets.controls.html import action

_MAX_LISTED_PAIR_COUNT = 200
_MAX_TINT_FRACTION = 0.7  # A stronger accent colour would make the number unreadable.


def encode_pair_key(first: str, second: str) -> str:
    """Return the action key that identifies a pair of values."""
    return json.dumps([first, second])


def decode_pair_key(key: str) -> list[str]:
    return json.loads(key)


def render_pair_grid(
    values: Sequence[str],
    similarities: Array,
    table: SimilarityTable,
    selected_pair: Sequence[str],
    groups: Container[str],
) -> Markup:
    """Render a button per pair of `values`, tinted by `similarities` [values, values]. Names in `groups` are links."""
    overridden_pairs = {frozenset((first.casefold(), second.casefold())) for first, second, _ in table.pairs}
    header_cells = [markup.render_tag("th", number, title=value) for number, value in enumerate(values, 1)]
    rows = []
    for row_index, first in enumerate(values):
        name = action(f"{first} ›", "open-group", first) if first in groups else first
        cells = [markup.render_tag("th", markup.render_tag("small", row_index + 1), name, title=first)]
        for second, similarity in zip(values, similarities[row_index], strict=True):
            is_overridden = frozenset((first.casefold(), second.casefold())) in overridden_pairs
            cells.append(
                _render_pair_cell(
                    first, second, similarity, is_overridden, is_selected={first, second} == set(selected_pair)
                )
            )
        rows.append(markup.render_tag("tr", *cells))
    head = markup.render_tag("thead", markup.render_tag("tr", markup.render_tag("th"), *header_cells))
    return markup.render_tag(
        "div", markup.render_tag("table", head, markup.render_tag("tbody", *rows), kind="bz-pairs"), kind="bz-scroll"
    )


def _render_pair_cell(first: str, second: str, similarity: float, is_overridden: bool, is_selected: bool) -> Markup:
    if first == second:
        return markup.render_tag("td", "·")
    classes = ["bz-pair"]
    if is_overridden:
        classes.append("bz-by-hand")
    if is_selected:
        classes.append("bz-on")
    label = f"{round(similarity, 2):g}".replace("0.", ".")
    title = f"{first} and {second}: {similarity:.2f}"
    button = action(label, "choose-pair", encode_pair_key(first, second), title, " ".join(classes))
    return markup.render_tag("td", button, style=f"--similarity:{similarity * _MAX_TINT_FRACTION:.0%}")


def render_pair_list(table: SimilarityTable) -> Markup:
    """Render the pairs of `table` by descending similarity, each with a button that removes it."""
    if not table.pairs:
        return Markup()
    pairs = sorted(table.pairs, key=lambda pair: -pair[2])[:_MAX_LISTED_PAIR_COUNT]
    columns: dict[str, list[object]] = {"Pair": [], "Similarity": [], "": []}
    for first, second, similarity in pairs:
        key = encode_pair_key(first, second)
        columns["Pair"].append(action(f"{first} and {second}", "choose-pair", key))
        columns["Similarity"].append(similarity)
        columns[""].append(action("Forget", "forget-pair", key))
    omitted_count = len(table.pairs) - len(pairs)
    omitted_hint = markup.render_hint(f"{omitted_count:,} less alike are not listed.") if omitted_count else ""
    summary = markup.render_tag("summary", f"{pluralize(len(table.pairs), 'pair')} set")
    return markup.render_tag("details", summary, markup.render_table(columns, digits=2), omitted_hint)
