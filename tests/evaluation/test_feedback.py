"""`FeedbackRounds` equals repeated calls of `recommend` on a refitted model."""

import numpy as np
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.protocols.feedback import FeedbackRounds


def simulate_proposals(cases, recommender, case_id, shown, protocol):
    case_index = cases.positions([case_id])[0]
    model = recommender.fit(cases.without(cases.case_ids[cases.groups == cases.groups[case_index]]))
    company = cases.cases.iloc[case_index].drop("case_id")
    held, proposed = set(cases.items_of(case_id)), []
    for _ in range(protocol.rounds):
        accepted = [item for item in proposed if item in held]
        rejection_arguments = {
            "rejected" if protocol.hears_no else "exclude": [item for item in proposed if item not in held]
        }
        proposed += model.recommend(company, [*shown, *accepted], protocol.per_round, **rejection_arguments)[
            "item"
        ].tolist()
    return proposed


@pytest.mark.parametrize("hears_no", [True, False])
@pytest.mark.parametrize("recommender", [bz.Hybrid(), bz.Linear()], ids=["hybrid", "linear"])
def test_feedback_rounds_match_repeated_recommend_calls(wholesale, recommender, hears_no):
    protocol = FeedbackRounds(bz.LeaveOneOut([0, 2], sample=3), rounds=4, per_round=3, hears_no=hears_no)
    experiment = bz.Experiment(wholesale, protocol)
    result = experiment.run({"it": recommender})
    lists = experiment.rankings(recommender, None).groupby(["case_id", "verbosity"])["item"].agg(list)
    hit_counts = []
    for trial in result.trials.to_dict("records"):
        expected = simulate_proposals(wholesale, recommender, trial["case_id"], trial["query_items"], protocol)
        assert lists[trial["case_id"], trial["verbosity"]] == expected
        hits = np.isin(expected, wholesale.items_of(trial["case_id"]))
        precisions = hits.cumsum() / np.arange(1, len(hits) + 1)
        assert trial["ap@12"] == pytest.approx(precisions[hits].sum() / trial["relevant"])
        hit_counts.append(hits.cumsum()[2::3])
    assert result.by_round().loc["it"].tolist() == pytest.approx(np.mean(hit_counts, axis=0))


def test_feedback_rounds_match_leave_one_out_for_static_ranking(consultancy):
    fixed = bz.Experiment(consultancy, bz.LeaveOneOut([0]), ["map@40"]).run({"popular": bz.Popular()})
    rounds = bz.Experiment(consultancy, FeedbackRounds()).run({"popular": bz.Popular(), "knn": bz.ItemKNN()})
    assert rounds.by_case("popular").tolist() == pytest.approx(fixed.by_case("popular").tolist())
    assert rounds.by_case("knn").isna().all()


@pytest.mark.parametrize(
    "settings",
    [{"start": bz.TimeSplit()}, {"start": bz.LeaveOneOut(count_query_items=True)}, {"rounds": 0}, {"per_round": 999}],
)
def test_feedback_rounds_reject_invalid_settings(settings):
    with pytest.raises(bz.InputError):
        FeedbackRounds(**settings)
