"""User-defined recommenders: leak-free evaluation by default, and detection of contract violations."""

import runpy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.model.contract import check_recommender
from bizrec_widgets.scoring.scores import Scores
from tests.synthetic import make_cases_from_items, make_random_dataset


def compute_knn_scores(queries, power):
    """Return kNN scores that ignore `queries.absent`."""
    holdings = queries.partition.matrix.toarray()
    return Scores.from_table(queries, (queries.shown_in_partition @ holdings.T) ** power @ holdings)


@dataclass(frozen=True)
class PlainKNN(bz.Recommender):
    power: float = 4

    def score(self, queries):
        return compute_knn_scores(queries, self.power)


class Undecorated(bz.Recommender):
    def __init__(self, power):
        self.power = power

    def score(self, queries):
        return compute_knn_scores(queries, self.power)


@dataclass(frozen=True)
class WithListField(bz.Recommender):
    powers: list

    def score(self, queries):
        return compute_knn_scores(queries, self.powers[0])


@dataclass(frozen=True)
class WithUncomparedField(bz.Recommender):
    power: float = field(compare=False)

    def score(self, queries):
        return compute_knn_scores(queries, self.power)


@dataclass(frozen=True)
class SubclassOfPopular(bz.Popular):
    def score(self, queries):
        return compute_knn_scores(queries, 4)


@bz.Custom
def refitted_knn(cases):
    def score(company, items):
        holdings = cases.matrix.toarray()
        votes = holdings[:, cases.item_ids.get_indexer(items)].sum(axis=1) ** 4 @ holdings
        return dict(zip(cases.item_ids, votes, strict=True))

    return score


@pytest.fixture(scope="module")
def experiment():
    dataset = make_random_dataset(3, max_case_count=20, dense=True)
    cases = make_cases_from_items(**{key: " ".join(case["items"]) for key, case in dataset.cases.items()})
    return bz.Experiment(cases, bz.LeaveOneOut([3]))


def compute_map(experiment, recommender):
    return experiment.run({"tested": recommender}).trials.ap.mean()


@pytest.mark.parametrize("recommender", [PlainKNN(), Undecorated(4), WithListField([4]), SubclassOfPopular()])
def test_subclass_is_refitted_unless_it_declares_subtracts(recommender, experiment):
    assert compute_map(experiment, recommender) == pytest.approx(compute_map(experiment, refitted_knn))


@pytest.mark.parametrize("make", [PlainKNN, Undecorated, WithUncomparedField, lambda power: WithListField([power])])
def test_different_settings_are_unequal_and_share_no_cached_result(make, experiment):
    assert make(1) != make(4)
    assert compute_map(experiment, make(4)) != compute_map(experiment, make(1)) == compute_map(experiment, PlainKNN(1))


def test_equality_requires_same_class_and_settings():
    assert len({PlainKNN(2), PlainKNN(2), bz.Hybrid(PlainKNN(2)), bz.Hybrid(PlainKNN(2))}) == 2
    assert SubclassOfPopular() != bz.Popular()


def test_mutated_recommender_is_rescored(experiment):
    mutable = Undecorated(4)
    compute_map(experiment, bz.Hybrid(mutable, bz.Popular()))
    mutable.power = 1
    assert compute_map(experiment, bz.Hybrid(mutable, bz.Popular())) == compute_map(
        experiment, bz.Hybrid(PlainKNN(1), bz.Popular())
    )


@pytest.mark.parametrize("name", ["score", "item", "name", "category", "popular", "chosen"])
@pytest.mark.parametrize("blend", [lambda part: bz.Hybrid(part, bz.Popular()), bz.CategoryBlend, bz.Diversified])
def test_score_part_names_do_not_collide_with_columns(name, blend, wholesale):
    def recommend_with_name(function_name):
        def fit(cases):
            return lambda company, items: {item: float(len(item) + ord(item[-1])) for item in cases.item_ids}

        fit.__name__ = function_name
        return blend(bz.Custom(fit)).fit(wholesale).recommend(customer="s001")

    assert recommend_with_name(name).to_numpy().tolist() == recommend_with_name("mine").to_numpy().tolist()


@dataclass(frozen=True)
class Leaky(PlainKNN):
    subtracts = True


@dataclass(frozen=True)
class Unseeded(bz.Recommender):
    def score(self, queries):
        return Scores.from_table(queries, np.random.default_rng().random((len(queries), queries.item_count)))


@dataclass(frozen=True)
class FirstQueryOnly(bz.Recommender):
    def score(self, queries):
        return compute_knn_scores(queries.take(np.zeros(len(queries), dtype=int)), 1)


@dataclass(frozen=True)
class Infinite(bz.Recommender):
    def score(self, queries):
        return Scores.from_table(queries, np.full((len(queries), queries.item_count), np.inf))


@dataclass(frozen=True)
class WrongShape(bz.Recommender):
    def score(self, queries):
        return Scores.from_table(queries, queries.partition.popularity)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (Leaky, "leave-one-out would be optimistic"),
        (Unseeded, "Seed any random numbers"),
        (FirstQueryOnly, "other scores in a batch"),
        (Infinite, "infinite score"),
        (WrongShape, "a row for each query"),
        (print, "must be a recommender"),
    ],
)
def test_check_recommender_reports_each_violation(broken, message, consultancy):
    with pytest.raises(bz.InputError, match=message):
        check_recommender(broken, consultancy)


def test_example_recommender_subtracts_exactly_and_beats_popular(consultancy, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "recommender.py"), run_name="__main__")
    assert "It learns nothing from a held-out case." in capsys.readouterr().out
    experiment = bz.Experiment(consultancy, bz.LeaveOneOut([5]))
    assert example["AlsoChose"]().subtracts
    assert compute_map(experiment, example["AlsoChose"]()) > compute_map(experiment, bz.Popular())


@dataclass(frozen=True)
class AnyItem(bz.Recommender):
    subtracts = True
    serves_new_items = True

    def score(self, queries):
        return Scores.from_table(queries, np.ones((len(queries), queries.item_count)))


def test_absent_only_item_stays_candidate_if_refit_would_score_it_as_new():
    chosen = pd.DataFrame({"case_id": ["c1", "c2"], "items": [["tea"], ["tea", "placed", "unplaced"]]})
    items = pd.DataFrame({"item": ["tea", "placed", "unplaced", "new"], "category": ["drinks", "drinks", "", "drinks"]})
    cases = bz.load({"cases": chosen, "items": items}, {})
    subtracted = AnyItem().fit(cases).recommend(without=["c2"])
    assert list(subtracted.item) == ["tea", "new", "placed"]
    assert list(AnyItem().fit(cases.without(["c2"])).recommend().item) == list(subtracted.item)
