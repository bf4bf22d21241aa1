"""Calibrate compares a hybrid that is refitted in folds with its baseline in the same folds."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import bizrec_widgets as bz
from bizrec_widgets._utils import markup

FOLD_COUNT = 5
VERBOSITY = [0, 2]


def compute_precision_in_folds(cases, recommender):
    """Return the AP by case, from an explicit refit for each fold."""
    queries = bz.Experiment(cases, bz.LeaveOneOut(VERBOSITY)).trials.frame
    folds = pd.Series(cases.assign_folds(FOLD_COUNT), cases.case_ids)
    companies = cases.cases.set_index("case_id")
    models = [recommender.fit(cases.without(folds.index[folds == fold])) for fold in range(FOLD_COUNT)]
    precisions = []
    for query in queries.itertuples():
        model = models[folds[query.case_id]]
        advice = model.recommend(companies.loc[query.case_id].to_dict(), query.query_items, n=len(cases.items))
        ranks = np.flatnonzero(advice["item"].isin(query.right_items)) + 1
        precisions.append((np.arange(1, len(ranks) + 1) / ranks).sum() / len(query.right_items))
    return pd.Series(precisions).groupby(queries["case_id"]).mean()


def test_mined_clusters_are_compared_with_the_baseline_in_the_same_folds(blank_page, wholesale):
    notebook_page = blank_page.show_view("bz.Workbench('wholesale')")
    notebook_page.run_python(f"workspace.protocol = bz.LeaveOneOut({VERBOSITY})")
    notebook_page.wait_until_idle().click("Pin as baseline")
    notebook_page.select_tab("Knowledge")
    notebook_page.find_visible("label", has_text="Statistical").click()
    notebook_page.select_tab("Calibrate")
    notebook_page.wait_until_idle()

    with_clusters = bz.Hybrid(second=bz.RandomWalk(clusters=("statistical",)))
    assert notebook_page.run_python("repr(workspace.hybrid)") == repr(with_clusters)
    gains = compute_precision_in_folds(wholesale, with_clusters) - compute_precision_in_folds(wholesale, bz.Hybrid())
    expect(notebook_page.find_visible(".bz-tiles > *", has_text="against the baseline")).to_contain_text(
        markup.render_change(gains.mean()).striptags()
    )
    gains_table = notebook_page.find_visible(".bz-beside table").first
    expect(gains_table).to_contain_text(f"{(gains > 1e-12).sum()} gained")
    expect(gains_table.locator("[data-action=open-case]").first).to_have_attribute("data-key", gains.idxmax())
    expect(gains_table.locator("tbody tr").first).to_contain_text(markup.render_change(gains.max()).striptags())
    expect(notebook_page.find_visible(".bz-note", has_text="in the same 5 folds")).to_be_visible()
