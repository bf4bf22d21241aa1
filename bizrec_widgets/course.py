"""Check a student's answer to an exercise of the lessons."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import pandas as pd

import bizrec_widgets as bz
from bizrec_widgets._utils import markup
from bizrec_widgets.errors import InputError, suggest_spelling

_TOLERANCE = 0.002  # An answer may be rounded to three decimals.


class _Exercise(NamedTuple):
    """The function that computes the expected answer, the hint for a wrong answer, and the explanation of a correct
    one.
    """

    solve: Callable[[], object]
    hint: str
    explanation: str


@dataclass(frozen=True)
class Verdict:
    """Whether an answer is correct, and the feedback for the student."""

    right: bool
    message: str

    def __repr__(self) -> str:
        return self.message

    def _repr_html_(self) -> str:
        return markup.wrap_with_stylesheet(markup.render_notes([self.message]))


def check(exercise: str, answer: object) -> Verdict:
    """Check an answer, and return a hint if it is incorrect.

    Parameters
    ----------
    exercise : str
        The lesson and the exercise, such as "1.2".
    answer : object
        The student's answer. None means unanswered.

    Returns
    -------
    Verdict
        A notebook displays its `message`.

    Examples
    --------
    >>> from bizrec_widgets.course import check
    >>> check("1.1", 0.5).right
    False
    """
    if exercise not in _EXERCISES:
        raise InputError(f"there is no exercise {exercise!r}. {suggest_spelling(exercise, _EXERCISES)}")
    solve, hint, explanation = _EXERCISES[exercise]
    if answer is None:
        return Verdict(False, "Put your result in `answer` in the cell above, run it, and then run this cell again.")
    if _is_correct_answer(answer, solve()):
        return Verdict(True, f"✓ Right. {explanation}")
    return Verdict(False, f"Not yet. {hint}")


def _is_correct_answer(answer: object, expected: object) -> bool:
    """Return whether `answer` equals `expected`, ignoring rounding, letter case and the sequence type.

    If `expected` is a set, each of its elements is a correct answer.
    """
    if isinstance(expected, set):
        return any(_is_correct_answer(answer, alternative) for alternative in expected)
    if isinstance(expected, bool):
        return pd.api.types.is_bool(answer) and answer == expected
    if isinstance(expected, Real):
        return isinstance(answer, Real) and math.isclose(answer, expected, abs_tol=_TOLERANCE)
    if isinstance(expected, list):
        return pd.api.types.is_list_like(answer) and list(answer) == expected  # type: ignore[call-overload]
    return str(answer).strip().casefold() == str(expected).casefold()


def _recommend_for_energy_company() -> list[str]:
    """Return the hybrid's five items for an energy company's sales process that tracks Revenue."""
    model = bz.Hybrid().fit(bz.sample("bi_consultancy"))
    return list(model.recommend({"industry": "Energy", "process": "Sales"}, items=["Revenue"], n=5)["item"])


def _find_most_predictive_attribute() -> str:
    """Return the attribute of the colleges sample that alone gives the highest MAP, at 20 neighbours and verbosity
    0.
    """
    colleges = bz.sample("colleges")
    recommenders = {name: bz.CaseBased({name: 1}, neighbours=20) for name in colleges.schema.names}
    summary = bz.Experiment(colleges, bz.LeaveOneOut([0])).run(recommenders).summary
    return summary.set_index("recommender")["map"].idxmax()


def _is_taxonomy_gain_significant() -> bool:
    """Return whether the region taxonomy significantly improves the random walk on the colleges sample."""
    walks = {"plain": bz.RandomWalk(), "tree": bz.RandomWalk(taxonomy="tree")}
    leaderboard = bz.Experiment(bz.sample("colleges")).run(walks).leaderboard(against="plain")
    tree = leaderboard.set_index("recommender").loc["tree"]
    return bool(tree["significant"] and tree["gain"] > 0)


def _find_best_beta() -> float:
    """Return the best of three values of β on the colleges sample, at verbosity 5."""
    hybrids = {str(beta): bz.Hybrid(beta=beta) for beta in (0.1, 0.5, 0.9)}
    summary = bz.Experiment(bz.sample("colleges"), bz.LeaveOneOut([5])).run(hybrids).summary
    return float(summary.set_index("recommender")["map"].idxmax())


def _compute_echo_maps() -> set[float]:
    """Return the MAP of the lesson's `echo` recommender, and that of the summary's `echo` baseline."""
    echo = bz.Custom(lambda cases: lambda company, items: dict.fromkeys(items, 1))
    experiment = bz.Experiment(bz.sample("bi_consultancy"), bz.LeaveOneOut([100], count_query_items=True))
    return set(experiment.run({"repeater": echo}).summary.loc[0, ["map", "echo"]])


def _compute_auto_cross_sell_ndcg() -> float:
    """Return Auto's NDCG@10 for cross-sell on the wholesale sample."""
    result = bz.Experiment(bz.sample("wholesale"), bz.TimeSplit(60)).run({"auto": bz.Auto()})
    return result.by_verbosity("ndcg@10").loc["auto", "cross-sell"]


def _find_most_valuable_offer() -> str:
    """Return the name of the in-stock item with the highest expected value for the wholesale sample's first shop."""
    model = bz.Auto().fit(bz.sample("wholesale"))
    return model.recommend_all(["s001"], n=1, by="value", where={"in_stock": "yes"})["name"].iloc[0]


_EXERCISES = {
    "1.1": _Exercise(
        lambda: (1 / 2 + 0) / 2,
        "Rank the items that the other cases hold. Then divide by the number of all items of c3, found or not.",
        "An item that no other case holds can never be found, and still counts. That is why the ceiling is below 1.",
    ),
    "1.2": _Exercise(
        _recommend_for_energy_company,
        "The company is a mapping from column to value. Which other parameter takes what it already tracks?",
        "Revenue is not listed, since the client has it already.",
    ),
    "2.1": _Exercise(
        lambda: 1,
        "What becomes of the weight of an attribute that the query lacks?",
        "Trade gets all the weight. The bank then has nothing in common with the query, so Loans is not listed.",
    ),
    "2.2": _Exercise(
        _find_most_predictive_attribute,
        "Compare one recommender for each attribute. Which weights make it ignore all the others?",
        "Which attribute tells most is a fact about the data, and leave-one-out finds it out.",
    ),
    "3.1": _Exercise(
        lambda: ["B", "X", "Y"],
        "The setting takes a list of clusters, each a list of items. Draw the graph with the new edge.",
        "One edge has joined the two halves of the graph. Items further from the query score less.",
    ),
    "3.2": _Exercise(
        _is_taxonomy_gain_significant,
        "A higher mean is not enough. Which table of a result tests one recommender against another?",
        "Knowledge is not sure to help. Measure each piece, and keep what gains by more than chance.",
    ),
    "4.1": _Exercise(
        lambda: 0,
        "Look at the formula for α. When does the term with β vanish?",
        "With no item named, α is 1 and the similar cases decide alone.",
    ),
    "4.2": _Exercise(
        _find_best_beta,
        "The number of named items is the verbosity, which the protocol sets. Compare one hybrid for each β.",
        "The best β depends on the case base. Lesson 5 shows why the winner's own figure is a little too high.",
    ),
    "5.1": _Exercise(
        lambda: False,
        "The best score of the search is optimistic. Which part of the result of bz.tune is measured on unseen cases?",
        "The best of many tries looks good by luck. On cases that the search did not see, it has no edge over Popular.",
    ),
    "5.2": _Exercise(
        _compute_echo_maps,
        "Start from the first example of this lesson. Which two things differ in this question?",
        "Repeating the query tells the client nothing. The summary's `echo` is 1; a fitted recommender scores "
        "slightly less, since it cannot list an item that no other case holds.",
    ),
    "6.1": _Exercise(
        lambda: "scattered",
        "What happens to the ratio of diversity to similarity when a list ignores the query?",
        "Its lists have little to do with the query. Read the gap only beside the similarity and the diversity.",
    ),
    "6.2": _Exercise(
        lambda: [1, 3],
        "Minimise the sum of the distances from each village to its nearest depot. Give positions, not kilometres.",
        "One depot serves the middle of the three near villages, and the far one gets its own.",
    ),
    "7.1": _Exercise(
        _compute_auto_cross_sell_ndcg,
        "The protocol has two tasks, and the result has several metrics. Check that you read the right one of each.",
        "Cross-sell figures are far below those of restock, which is why the two are never averaged.",
    ),
    "7.2": _Exercise(
        _find_most_valuable_offer,
        "By default the offers are ordered by probability, and ignore the stock. Which parameters change that?",
        "The offer that is worth most need not be the likeliest: a dear item makes up for a lower chance.",
    ),
    "8.1": _Exercise(
        lambda: (1 / 2 + 0) / 2,
        "A hybrid takes any two recommenders. Which method of a result gives the figure of a single case?",
        "Your recommender is a part like any other, and Popular fills in where it has nothing to say.",
    ),
    "8.2": _Exercise(
        lambda: ["Flour", "Revenue"],
        "Where the headings give no hint, state the role of each column. See help(bz.load).",
        "Where the data cannot tell which column is which, you name them.",
    ),
}
