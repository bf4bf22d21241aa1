"""The settings of the Diversity panel."""

from dataclasses import dataclass

from bizrec_widgets.diversity.selectors import (
    BALANCE,
    COVERAGE,
    BoundedGreedy,
    Frontier,
    Greedy,
    PMedian,
    RandomCases,
    Selector,
    TopCases,
)
from bizrec_widgets.scoring.settings import HasSettings, Setting

_SIZE = Setting("List size", "How many cases are shown to the client.", (2, 20, 1), (1, 200))


@dataclass(frozen=True)
class Shortlisting(HasSettings):
    """How a short list of cases is chosen: its size, the p-median's coverage and Frontier's balance."""

    size: int = _SIZE.field(5)
    coverage: int = COVERAGE.field(3)
    balance: float = BALANCE.field(0.3)

    def build_selectors(self) -> dict[str, Selector]:
        """Return the selectors by name. The p-median is omitted if `coverage` exceeds `size`."""
        selectors: dict[str, Selector] = {
            "Frontier": Frontier(self.balance),
            "p-median": PMedian(self.coverage),
            "Greedy": Greedy(),
            "Bounded greedy": BoundedGreedy(),
            "Top cases": TopCases(),
            "Random": RandomCases(),
        }
        if self.coverage > self.size:
            del selectors["p-median"]
        return selectors
