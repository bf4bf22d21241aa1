"""Compare `Linear` with scikit-learn's ridge regression."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import bizrec_widgets as bz
from bizrec_widgets.recommenders import linear, ridge
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.similarity.encoding import FeatureEncoder
from tests.synthetic import make_cases_from_items, make_random_dataset, make_wide_cases


def compute_sklearn_ridge_scores(training, company, shown, rejected, recommender):
    """Fit one regression on the attributes and the shown and rejected items. Scaling a feature scales its penalty."""
    partition = Partition(training)
    encoding = FeatureEncoder(partition)
    items = list(training.item_ids[partition.items])
    holdings = partition.matrix.toarray()
    feedback_items = [item for item in [*shown, *rejected] if item in items]

    def stack_features(attributes, feedback):
        return np.hstack([attributes / recommender.attribute_caution**0.5, feedback / recommender.item_caution**0.5])

    case_features = stack_features(
        encoding.cases.toarray(), holdings[:, [items.index(item) for item in feedback_items]]
    )
    attributes = encoding.encode(bz.Popular().fit(training).ask(company, ())[0].values, 1).toarray()
    query_features = stack_features(attributes, np.array([[float(item in shown) for item in feedback_items]]))
    scores = Ridge(1, fit_intercept=False, solver="svd").fit(case_features, holdings).predict(query_features)[0]
    return {item: score for item, score in zip(items, scores, strict=True) if item not in feedback_items}


@pytest.fixture(params=["tables", "long tail", "by cases"])
def ridge_implementation(request, monkeypatch):
    monkeypatch.setattr(ridge, "_MAX_PRIMAL_FEATURES_PER_CASE", 0 if request.param == "by cases" else 10**6)
    if request.param == "long tail":
        monkeypatch.setattr(ridge, "_DenseRidge", ridge._SparseRidge)
        monkeypatch.setattr(ridge, "PRECOMPUTED_ITEM_COUNT", 5)
        monkeypatch.setattr(linear, "_MAX_CHUNK_CELL_COUNT", 3000)


@pytest.mark.parametrize("seed", range(6))
def test_linear_is_ridge_on_the_attributes_and_the_shown_and_rejected_items(seed, ridge_implementation):
    dataset = make_random_dataset(seed, 16, dense=True)
    case_id = next(iter(dataset.cases))
    company = dataset.cases[case_id] | {"process": None, "items": None}
    group = dataset.get_group_case_ids(case_id)
    shown = sorted(dataset.cases[case_id]["items"])[: seed % 3]
    rejected = sorted(dataset.names.keys() - shown)[: seed % 4]
    recommender = bz.Linear(9, 4)
    advice = recommender.fit(dataset.load()).recommend(company, shown, None, rejected=rejected, without=group)
    expected = compute_sklearn_ridge_scores(dataset.load().without(group), company, shown, rejected, recommender)
    assert dict(zip(advice.item, advice.score, strict=True)) == pytest.approx(expected)


def test_linear_batch_equals_single_queries(ridge_implementation):
    assert bz.check_recommender(bz.Linear(), make_random_dataset(2, 30, dense=True).load())


@pytest.mark.parametrize(
    ("attributes", "penalty", "uses_dual_form"), [(40, 20, False), (40, 0.01, False), (40, 0.01, True), (200, 20, True)]
)
@pytest.mark.slow
def test_linear_stays_exact_with_many_attributes(attributes, penalty, uses_dual_form, monkeypatch):
    monkeypatch.setattr(ridge, "_MAX_PRIMAL_FEATURES_PER_CASE", 0 if uses_dual_form else 10**6)
    cases = make_wide_cases(250, attributes)
    company = cases.cases.iloc[0].to_dict()
    recommender = bz.Linear(penalty)
    advice = recommender.fit(cases).recommend(company, ["i1", "i2"], None, without=[company["case_id"]])
    expected = compute_sklearn_ridge_scores(cases.without([company["case_id"]]), company, ["i1", "i2"], [], recommender)
    assert dict(zip(advice.item, advice.score, strict=True)) == pytest.approx(expected, abs=1e-4)


def test_linear_lowers_correlated_items_on_rejection_but_not_on_exclusion():
    cases = make_cases_from_items(
        **{f"c{number}": "tea milk" if number < 24 else "beer crisps" for number in range(40)}
    )
    model = bz.Linear(item_caution=1).fit(cases)
    assert model.recommend(exclude=["tea"]).item[0] == "milk"
    assert list(model.recommend(rejected=["tea"]).item) == ["beer", "crisps", "milk"]


def test_linear_supports_too_many_items_for_a_dense_covariance():
    cases = make_cases_from_items(
        **{f"c{case}": " ".join(f"{case // 2}-{item}" for item in range(130)) for case in range(200)}
    )
    assert {item.split("-")[0] for item in bz.Linear().fit(cases).recommend(items=["7-0"]).item} == {"7"}
