"""A custom panel that links to the cases with the hybrid's lowest average precision."""

import ipywidgets as widgets

import bizrec_widgets as bz
from bizrec_widgets.widgets import Html, case_link


def find_worst_cases(result, count):
    """Return the lowest average precisions by case id. It runs in the background."""
    return result.by_case("Hybrid").nsmallest(count)


class Worst(bz.Panel):
    """Lists the cases with the lowest average precision, and updates when a slider moves."""

    title = "Worst cases"
    reads = ("result",)

    def build(self):
        """Create the widgets, once per case base."""
        self.count = self.local(widgets.BoundedIntText(5, min=1, max=50, description="Cases"))
        self.listing = Html()
        return [self.count, self.listing, self.button("Reset", "Reset the sliders.", self.workspace.reset)]

    def draw(self):
        """Show the latest list. The job runs again whenever its inputs change."""
        result = self.workspace.result
        if result is not None and "Hybrid" in result.recommenders:
            worst = self.job(find_worst_cases, result, self.count.value).value
            if worst is not None:
                lines = [f"<p>{case_link(result.cases, case)}: {ap:.3f}</p>" for case, ap in worst.items()]
                self.listing.value = "".join(lines)


workbench = bz.Workbench(bz.sample(), panels=[*bz.Workbench.default_panels, Worst])
