"""The recommenders that are evaluated after each slider move."""

from dataclasses import dataclass, replace
from typing import Any

from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.knn import ItemKNN, UserKNN
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.scoring.recommender import Recommender

HYBRID_ID = "Hybrid"  # Saved files store it in `Work.adviser` and `Work.following`.


def get_hybrid_parts(hybrid: Hybrid) -> dict[str, Recommender]:
    """Return the three recommenders that the sliders set, by the ids that `Work.following` stores."""
    return {HYBRID_ID: hybrid, "Case-based": hybrid.first, "Random walk": hybrid.second}


@dataclass(frozen=True)
class CalibrationSet:
    """The sliders' hybrid and the pinned baseline, from which the Calibrate panel's recommenders are derived."""

    hybrid: Hybrid
    baseline: Hybrid | None = None

    @property
    def restart(self) -> float:
        """The restart probability of the hybrid's random walk."""
        walk: Any = self.hybrid.second
        return float(walk.restart)

    def with_restart(self, restart: float) -> CalibrationSet:
        walk: Any = self.hybrid.second
        return replace(self, hybrid=replace(self.hybrid, second=replace(walk, restart=restart)))

    def to_dict(self) -> dict[str, Recommender]:
        """Return the hybrid, its parts, the reference recommenders and the baseline, by name."""
        references = {"Popular": Popular(), "User kNN": UserKNN(), "Item kNN": ItemKNN()}
        baseline = {} if self.baseline is None else {"baseline": self.baseline}
        return {**get_hybrid_parts(self.hybrid), **references, **baseline}

    def list_preview_stages(self) -> list[dict[str, Recommender]]:
        """Return growing subsets of `to_dict`, fastest first, to show while the slower recommenders are fitted."""
        recommenders = CalibrationSet(self.hybrid).to_dict()
        stages: list[list[Recommender]] = [
            [Popular()],
            [Popular(), self.hybrid.first],
            [Popular(), *get_hybrid_parts(self.hybrid).values()],
        ]
        return [{name: member for name, member in recommenders.items() if member in stage} for stage in stages]
