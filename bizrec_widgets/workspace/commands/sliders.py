"""Commands that change the sliders' hybrid."""

from collections.abc import Mapping

from bizrec_widgets.attributes.measures import Measure
from bizrec_widgets.errors import InputError
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import WEIGHT_PREFIX, with_settings
from bizrec_widgets.workspace.state.sliders import with_default_sliders, with_measure
from bizrec_widgets.workspace.state.store import StateStore


def adjust_sliders(
    store: StateStore, weights: Mapping[str, float] | None, settings: Mapping[str, float | None]
) -> None:
    if not isinstance(weights, Mapping | None):
        raise InputError(f"`weights` must be a mapping such as {{'items': 0.6}}, got {weights!r}.")
    values = {**{f"{WEIGHT_PREFIX}{name}": weight for name, weight in (weights or {}).items()}, **settings}
    with store.start_transaction("Move the sliders"):
        store.update(hybrid=with_settings(store.work.hybrid, store.cases, values))


def set_hybrid(store: StateStore, hybrid: Hybrid) -> None:
    store.update("Change the settings", hybrid=hybrid)


def set_measure(store: StateStore, attribute: str, measure: Measure | None) -> None:
    store.update("Set what is alike", hybrid=with_measure(store.work.hybrid, attribute, measure))


def reset_sliders(store: StateStore) -> None:
    store.update("Reset", hybrid=with_default_sliders(store.work.hybrid))


def pin_baseline(store: StateStore) -> None:
    store.update("Pin as baseline", baseline=store.work.hybrid)


def apply_suggestion(store: StateStore) -> None:
    tuning = store.published.get("suggestion")
    if tuning is None:
        raise InputError("there is no suggestion. Call suggest(), and then wait().")
    suggested = tuning.settings.set_index("setting")["suggested"]
    with store.start_transaction("Apply the suggestion"):
        adjust_sliders(store, None, {name: value for name, value in suggested.items() if name not in store.work.locked})
        store.publish(suggestion=None)
