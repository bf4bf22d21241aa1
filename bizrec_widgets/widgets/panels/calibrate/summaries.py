"""HTML summaries of the live result: the headline, the table by verbosity, and the most changed cases."""

import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.charts.style import Colours
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.widgets.controls.html import case_link

_MAX_CHANGED_CASE_COUNT = 5
_CHANGE_TOLERANCE = 1e-12  # Smaller differences are rounding error.
_MAP_HELP = (
    "Each past case is hidden in turn, and its items must be found. MAP is 1 if they all come first. "
    "The ceiling is the share of them that other cases hold. With more items named, fewer easy ones are left."
)


def render_headline(result: Result, means: pd.Series) -> Markup:
    """Render the hybrid's MAP and its gains as tiles. `means` is each recommender's mean over the verbosities."""
    if "Hybrid" not in means:
        return render_headline_placeholder()
    tile_values: dict[str, object] = {}
    sample_size = getattr(result.protocol, "sample", None)
    if sample_size:
        mean, lower_bound, _ = result.interval("Hybrid")
        tile_values[f"Hybrid MAP, on a sample of {sample_size:,}"] = f"{means['Hybrid']:.3f} ± {mean - lower_bound:.3f}"
    else:
        tile_values["Hybrid MAP"] = means["Hybrid"]
    tile_values["against Popular"] = markup.render_change(means["Hybrid"] - means["Popular"])
    if "baseline" in means:
        tile_values["against the baseline"] = markup.render_change(means["Hybrid"] - means["baseline"])
    tile_values["ceiling"] = means["ceiling"]
    return markup.render_tiles(tile_values)


def render_headline_placeholder() -> Markup:
    """Return a tile of the headline's height, which prevents a layout shift when the result arrives."""
    return markup.render_tiles({"Hybrid MAP": "Evaluating…"})


def render_verbosity_table(result: Result, table: pd.DataFrame, means: pd.Series, legend: Colours) -> Markup:
    """Render MAP by recommender and verbosity, followed by help text and the result's notes."""
    columns = {"MAP at verbosity": [markup.render_swatch(legend.get(name, "none"), name) for name in table.index]}
    columns |= dict(zip(table.columns, table.to_numpy().T.tolist(), strict=True))
    columns["mean"] = means.tolist()
    return markup.render_table(columns) + markup.render_hint(_MAP_HELP) + markup.render_notes(result.notes)


def render_changed_cases(result: Result) -> Markup:
    """Render links to the cases whose average precision rose and fell most against the baseline."""
    if "baseline" not in result.recommenders:
        return Markup()
    by_case = result.select_recommenders(["Hybrid", "baseline"]).like_for_like()
    change = by_case["Hybrid"] - by_case["baseline"]
    changes_by_direction = {"gained": change[change > _CHANGE_TOLERANCE], "lost": change[change < -_CHANGE_TOLERANCE]}
    if not any(len(changes) for changes in changes_by_direction.values()):
        return markup.render_hint("No case differs from the baseline.")
    tables = []
    for direction, changes in changes_by_direction.items():
        largest = changes[changes.abs().nlargest(_MAX_CHANGED_CASE_COUNT).index]
        links = [case_link(result.cases, case_id) for case_id in largest.index]
        tables.append(
            markup.render_table({f"{len(changes):,} {direction}": links, "AP": map(markup.render_change, largest)})
        )
    return markup.render_tag("div", *tables, kind="bz-beside")
