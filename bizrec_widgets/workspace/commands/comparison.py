"""Commands that edit the rows of the comparison."""

from collections.abc import Mapping

from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.workspace.commands.names import rename_key
from bizrec_widgets.workspace.state.calibration import get_hybrid_parts
from bizrec_widgets.workspace.state.store import StateStore
from bizrec_widgets.workspace.state.work import Work


def add_recommenders(store: StateStore, recommenders: Mapping[str, Recommender] | None) -> None:
    """Add rows, replacing those of the same names."""
    if not isinstance(recommenders, Mapping | None):
        raise InputError(f"`recommenders` must be a mapping by name, got {recommenders!r}.")
    if recommenders:
        store.update(comparison={**store.work.comparison, **recommenders})


def rename_recommender(store: StateStore, old_name: str, new_name: str) -> None:
    new_name = new_name.strip()
    with store.start_transaction(f"Rename {old_name}"):
        work = store.work
        is_adviser = work.adviser == old_name and _get_recommender(work, old_name) == work.adviser_recommender
        store.update(
            comparison=rename_key(work.comparison, old_name, new_name),
            following={new_name if name == old_name else name: part for name, part in work.following.items()},
            adviser=new_name if is_adviser else work.adviser,
        )
        if store.work.adviser_recommender != work.adviser_recommender:
            raise InputError(f"the name {new_name!r} stands for another method in Advise. Choose another.")


def remove_recommender(store: StateStore, name: str) -> None:
    _get_recommender(store.work, name)
    remaining = {other: recommender for other, recommender in store.work.comparison.items() if other != name}
    store.update(f"Remove {name}", comparison=remaining)


def set_following(store: StateStore, name: str, should_follow: bool) -> None:
    """Link the row `name` to the sliders, or unlink it."""
    part_id = find_matching_part(store.work, name)
    following = {other: part for other, part in store.work.following.items() if other != name}
    if should_follow:
        if part_id is None:
            raise InputError(f"the sliders set no recommender of the same kind as {name!r}.")
        following[name] = part_id
    store.update("Follow the sliders", following=following)


def find_matching_part(work: Work, name: str) -> str | None:
    """Return the id of the hybrid's part that has the same class as the row `name`, or None."""
    part_ids = {type(part): part_id for part_id, part in get_hybrid_parts(work.hybrid).items()}
    return part_ids.get(type(_get_recommender(work, name)))


def _get_recommender(work: Work, name: str) -> Recommender:
    if name not in work.comparison:
        raise InputError(f"the comparison has no recommender {name!r}. {suggest_spelling(name, work.comparison)}")
    return work.comparison[name]
