"""HTML for the settings that Suggest found."""

from collections.abc import Mapping

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.workspace.workspace import Workspace

_STALE_MESSAGE = "The sliders or their locks have changed since this search, so its gain no longer holds."


def render_suggestion(workspace: Workspace, labels: Mapping[str, str]) -> Markup:
    """Render the suggested values of the unlocked sliders, with actions. `labels` maps slider names to labels."""
    tuning = workspace.suggestion
    if tuning is None:
        return Markup()
    unlocked = tuning.settings[~tuning.settings["setting"].isin(workspace.locked)]
    values = " · ".join(f"{labels[row.setting]}: {row.suggested:g}" for row in unlocked.itertuples())
    is_stale = workspace.tuner.is_suggestion_stale
    links = [action("Apply" if tuning.reliable and not is_stale else "Apply anyway", "apply")]
    if is_stale:
        links.insert(0, action("Suggest again", "suggest"))
    links.append(action("Dismiss", "dismiss"))
    message = _STALE_MESSAGE if is_stale else tuning.advice
    return markup.render_tag(
        "div", message, markup.render_hint(values), markup.render_tag("div", *links, kind="bz-links"), kind="bz-note"
    )
