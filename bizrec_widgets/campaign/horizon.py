"""The forecast horizon of a campaign's probabilities."""

from bizrec_widgets.scoring.fitted import FittedRecommender

_DEFAULT_HORIZON_DAYS = 60
_MIN_WINDOW_COUNT = 4  # The default horizon shrinks so that this many windows fit in the history.


def resolve_horizon_days(model: FittedRecommender) -> int | None:
    """Return the horizon of `model` in days, or None if its cases span too few dates."""
    cases = model.cases
    if cases.today is None or cases.first_day is None:
        return None
    default_days = min(int(cases.today - cases.first_day) // _MIN_WINDOW_COUNT, _DEFAULT_HORIZON_DAYS)
    return model.recommender.horizon_for(cases) or default_days or None
