"""Test data that sets the fields of `Work` to non-default values."""

import bizrec_widgets as bz


def populate_workspace(workspace):
    workspace.adjust(beta=0.6, weights={"goal": 0.3})
    workspace.pin()
    workspace.apply(bz.Hybrid(workspace.hybrid.first, bz.RandomWalk(accepted=[["Budget", "Actual"]], taxonomy="tree")))
    workspace.set_measure("industry", bz.SimilarityTable({("Food", "Energy"): 0.9}))
    workspace.change(locked=["beta"], rejected_clusters=[("Month", "Year")], dismissed_twins=[("Month", "Quarter")])
    workspace.change(comparison_protocol=bz.HoldOutItem(3), metrics=["hit@5"])
    workspace.compare({"Mine": bz.CaseBased(neighbours=4, selector=bz.Frontier(0.2))})
    workspace.follow_sliders("Random walk", False)
    workspace.change(adviser="Mine", campaign=bz.CampaignSettings(n=3))
    workspace.read_case("c17")
    workspace.engagement = bz.Engagement({"process": "Finance"}, comment="A confidential remark")
    workspace.new_engagement("Bakery")
    workspace.engagement = bz.Engagement({"process": "Sales", "industry": "Food"}, ["Revenue"], ["Month"])
    return workspace
