"""Checks of the `Recommender` contract, for built-in and user-defined recommenders."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.loading import sample
from bizrec_widgets.model.model import Model
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender

_TEST_CASE_COUNT = 4  # The number of cases used as queries.
_VERBOSITIES = (0, 1, 3)  # The numbers of shown items per test case.
_LIST_LENGTH = 5
_TOLERANCE = 1e-6
_FLOAT32_TOLERANCE = 1e-3  # For a trained blend, whose evidence is subtracted in single precision.


class ContractError(InputError, AssertionError):
    """A recommender violates the contract."""


def check_recommender(recommender: Recommender | type[Recommender], cases: CaseBase | None = None) -> list[str]:
    """Verify that a recommender meets the contract, in particular that leave-one-out leaks no held-out data.

    The first failing check raises an `InputError`, which is also an `AssertionError`, with the remedy.

    Parameters
    ----------
    recommender : Recommender, or a class that needs no arguments
        The recommender to test.
    cases : CaseBase, optional
        The cases to test it on. It is fitted about ten times. By default, the sample.

    Returns
    -------
    list of str
        A description of each check that passed.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> check_recommender(bz.Popular())[0]
    'Its advice is finite and new, and its parts add up.'
    """
    if isinstance(recommender, type) and issubclass(recommender, Recommender):
        recommender = recommender()
    recommender = require_recommender(recommender, "`recommender`")
    model = recommender.fit(require_items(sample() if cases is None else cases))
    for description, check in _CHECKS.items():
        try:
            check(model)
        except ContractError as violation:
            raise ContractError(f"{recommender.name} breaks the contract: {violation}") from None
        except Exception as error:
            error.add_note(f"Raised during the check: {description}")
            raise
    return list(_CHECKS)


def _check_recommendations(model: Model) -> None:
    """Check that scores are finite, that no shown item is listed, and that the parts sum to the score."""
    for case in _select_test_cases(model.cases):
        company, items = _get_profile_and_items(model.cases, case)
        if np.isposinf(_compute_dense_scores(model, model.ask(company, items[:2])[0])).any():
            raise ContractError("`score` returned an infinite score. Use NaN for an item that has no evidence.")
        recommendations = _rank_all_items(model, company, items[:2])
        if recommendations["item"].isin(items[:2]).any():
            raise ContractError("it lists an item that the query shows. Create the scores with `Scores.from_table`.")
        parts = recommendations.drop(columns=["item", "name", "score"])
        if len(parts.columns) and not np.allclose(parts.sum(axis=1), recommendations["score"], atol=_TOLERANCE):
            raise ContractError(f"the parts {list(parts.columns)} do not add up to the score.")


def _check_edge_case_queries(model: Model) -> None:
    """Check that an empty query, an unknown item and an unknown partition raise no error."""
    _rank_all_items(model, {}, [])
    _rank_all_items(model, {}, ["an item that no case has"])
    if model.cases.schema.partition:
        _rank_all_items(model, {model.cases.schema.partition: "a partition that no case has"}, [])


def _check_determinism(model: Model) -> None:
    """Check that a repeated query, and a fit of a copy, give the same scores."""
    company, items = _get_profile_and_items(model.cases, _select_test_cases(model.cases)[0])
    first = _rank_all_items(model, company, items[:2])
    _rank_all_items(model, company, items[2:4])
    if not _has_same_scores(first, _rank_all_items(model, company, items[:2])):
        raise ContractError(
            "a second call gives other scores. Seed any random numbers, and do not mutate fitted values: "
            "`Scores.from_table` modifies `cells` in place."
        )
    copy = deepcopy(model.recommender)
    if not _has_same_scores(first, _rank_all_items(copy.fit(model.cases), company, items[:2])):
        raise ContractError("a second fit gives other scores. Seed any random numbers.")


def _check_batches(model: Model) -> None:
    """Check that each query has the same scores in a multi-level batch as on its own."""
    single_queries = []
    for case in _select_test_cases(model.cases):
        company, items = _get_profile_and_items(model.cases, case)
        absent = _get_group_ids(model.cases, case) if model.recommender.subtracts else []
        single_queries += [model.ask(company, items[:level], without=absent)[0] for level in _VERBOSITIES]
    batch_scores = _compute_dense_scores(model, _concatenate_queries(single_queries))
    single_scores = np.vstack([_compute_dense_scores(model, queries) for queries in single_queries])
    if not np.allclose(batch_scores, single_scores, rtol=_get_tolerance(model), atol=_get_tolerance(model)):
        raise ContractError(
            "a query gets other scores in a batch than alone. Attribute values and absent cases have a row for each "
            "profile, and shown items one for each query: index the former by `queries.profile`."
        )


def _check_absent_cases(model: Model) -> None:
    """Check that subtraction equals a refit or, with nested training, that an absent case's items have no effect."""
    recommender = model.recommender
    if not recommender.subtracts:
        return
    cases = model.cases
    for case in _select_test_cases(cases)[: 1 if recommender.needs_refit_for_absent_cases else None]:
        company, items = _get_profile_and_items(cases, case)
        group = _get_group_ids(cases, case)
        if recommender.needs_refit_for_absent_cases:  # Compare with a fit where the absent case has one item.
            is_kept = (cases.selected[0] != case) | (cases.selected[1] == cases.matrix[[case]].indices[0])
            other = Model(recommender, cases.with_selections(is_kept))
        else:
            other = recommender.fit(cases.without(group))
        other_absent = group if recommender.needs_refit_for_absent_cases else []
        for level in _VERBOSITIES:
            subtracted = _rank_all_items(model, company, items[:level], without=group)
            if not _has_same_scores(
                subtracted, _rank_all_items(other, company, items[:level], without=other_absent), _get_tolerance(model)
            ):
                raise ContractError(
                    f"with the case {cases.case_ids[case]!r} absent, its scores are not those of a fit without it, so "
                    "leave-one-out would be optimistic. Subtract `queries.absent_in_partition` from all fitted values, "
                    "or remove `subtracts = True`."
                )


def _check_rejections(model: Model) -> None:
    """Check that a rejected item is not listed, and affects other scores only if `uses_rejections` is set."""
    company, items = _get_profile_and_items(model.cases, _select_test_cases(model.cases)[0])
    best = list(_rank_all_items(model, company, items[:2])["item"][:2])
    rejecting = _rank_all_items(model, company, items[:2], rejected=best)
    if rejecting["item"].isin(best).any():
        raise ContractError("it lists a rejected item. Create the scores with `Scores.from_table`.")
    excluding = model.answer(*model.ask(company, items[:2], exclude=best), None)
    if not model.recommender.uses_rejections and not _has_same_scores(rejecting, excluding):
        raise ContractError("rejected items change its other scores. Declare that with `uses_rejections = True`.")


def _check_campaign(model: Model) -> None:
    """Check that `recommend_all` and `recommend` give each customer the same scores."""
    customers = model.cases.case_ids[_select_test_cases(model.cases)]
    lists = model.recommend_all(customers, n=_LIST_LENGTH)
    for customer in customers:
        expected = model.answer(*model.ask(None, None, customer=customer), _LIST_LENGTH)
        if not _has_same_scores(lists[lists["customer"] == customer], expected, _get_tolerance(model)):
            raise ContractError(
                f"the customer {customer!r} gets other scores in recommend_all than in recommend. "
                "A query's scores must not depend on the others in its batch."
            )


_CHECKS: dict[str, Callable[[Model], None]] = {
    "Its advice is finite and new, and its parts add up.": _check_recommendations,
    "It answers an empty query, an unknown item and an unknown partition.": _check_edge_case_queries,
    "It gives the same advice each time.": _check_determinism,
    "It scores a query in a batch as it does alone.": _check_batches,
    "It learns nothing from a held-out case.": _check_absent_cases,
    "It leaves out rejected items.": _check_rejections,
    "It gives a customer the same list in a campaign as alone.": _check_campaign,
}


def _select_test_cases(cases: CaseBase) -> Array:
    """Return the indices of the largest cases in the partition of the largest case."""
    by_size = np.argsort(-cases.sizes, kind="stable")
    return by_size[cases.partitions[by_size] == cases.partitions[by_size[0]]][:_TEST_CASE_COUNT]


def _get_profile_and_items(cases: CaseBase, case: int) -> tuple[dict[str, object], list[str]]:
    """Return a case's column values without `case_id`, and its items."""
    return cases.cases.drop(columns="case_id").iloc[case].to_dict(), cases.items_of(cases.case_ids[case])


def _get_group_ids(cases: CaseBase, case: int) -> list[str]:
    """Return the ids of the cases that are held out together with `case`."""
    return list(cases.case_ids[cases.groups == cases.groups[case]])


def _rank_all_items(
    model: Model,
    company: dict[str, object],
    items: list[str],
    without: list[str] | None = None,
    rejected: list[str] | None = None,
) -> pd.DataFrame:
    """Return the full ranking. Unlike `Model.recommend`, this logs nothing and never refits for `without`."""
    return model.answer(*model.ask(company, items, without=without or (), rejected=rejected or ()), None)


def _compute_dense_scores(model: Model, queries: Queries) -> Array:
    """Return [queries, partition items]."""
    return model.recommender.get_scores(queries).dense(queries.item_count)


def _concatenate_queries(single_queries: list[Queries]) -> Queries:
    """Join single queries into a batch. They are ordered by profile and then by level."""
    profiles = single_queries[:: len(_VERBOSITIES)]
    first = single_queries[0]
    return replace(
        first,
        texts={name: np.concatenate([profile.texts[name] for profile in profiles]) for name in first.texts},
        values={name: np.concatenate([profile.values[name] for profile in profiles]) for name in first.values},
        absent=sparse.vstack([profile.absent for profile in profiles], format="csr"),
        own_case=np.concatenate([profile.own_case for profile in profiles]),
        shown=sparse.vstack([query.shown for query in single_queries], format="csr"),
        verbosity=np.concatenate([query.verbosity for query in single_queries]),
        rejected=None,
    )


def _get_tolerance(model: Model) -> float:
    return (
        _FLOAT32_TOLERANCE
        if model.recommender.subtracts and model.recommender.needs_refit_for_absent_cases
        else _TOLERANCE
    )


def _has_same_scores(first: pd.DataFrame, second: pd.DataFrame, tolerance: float = _TOLERANCE) -> bool:
    """Return whether two rankings have the same items, with scores equal within `tolerance`."""
    first = first.sort_values("item")
    second = second.sort_values("item")
    if list(first["item"]) != list(second["item"]):
        return False
    return np.allclose(first["score"], second["score"], rtol=tolerance, atol=tolerance)
