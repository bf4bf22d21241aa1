"""The multiple p-median problem: select columns that minimise the sum of each row's `coverage` smallest costs."""

import logging
import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel
from bizrec_widgets.errors import InputError, validate_integer

log = logging.getLogger("bizrec_widgets")
_TIE_BREAK_WEIGHT = 1e-7  # The weight of a column's total distance, relative to the costs.
_RELATIVE_TOLERANCE = 1e-14  # Relative to the largest total distance.
_MAX_PERTURBATION_COUNT = 400
_PERTURBATION_CELL_BUDGET = 1e9  # Large problems get fewer perturbations, which together read about this many cells.
_MAX_EXACT_CELL_COUNT = 250_000
_EXACT_TIMEOUT_SECONDS = 60.0
_MAX_SCALED_COST = 1e5  # Costs are scaled to this, so that the tie-break is well above the solver's tolerance.
_TIMEOUT_STATUS = 1  # A status of `scipy.optimize.milp`.


def p_median(
    distances: ArrayLike,
    size: int,
    coverage: int = 1,
    exact: bool = False,
    seed: int = 0,
    time_limit: float = _EXACT_TIMEOUT_SECONDS,
) -> Array:
    """Select the columns that minimise the sum of each row's `coverage` smallest distances to them.

    Ties are broken by the smallest total distance.

    Parameters
    ----------
    distances : array of shape (rows, columns)
        A column for each candidate.
    size : int
        How many columns to choose.
    coverage : int
        How many of the chosen columns serve each row.
    exact : bool
        Solve an integer program. The default is an iterated swap search with up to 400 random perturbations.
    seed : int
        Seeds the perturbations.
    time_limit : float
        The timeout of the integer program, in seconds. `InputError` is raised if no optimum is proved by then.

    Returns
    -------
    ndarray
        The indices of the selected columns, in ascending order.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.p_median([[0, 5, 9], [5, 0, 9], [9, 9, 0], [1, 4, 9]], size=2).tolist()
    [0, 2]
    """
    costs = _to_cost_matrix(distances)
    check_coverage(validate_integer("coverage", coverage, minimum=1), validate_integer("size", size, minimum=1))
    if not isinstance(time_limit, Real) or not 0 < float(time_limit) <= math.inf:
        raise InputError(f"time_limit must be a number of seconds above 0, not {time_limit!r}.")
    column_count = costs.shape[1]
    if size > column_count:
        log.warning("There are only %d columns, so all are chosen.", column_count)
    if size >= column_count:
        return np.arange(column_count)
    costs -= costs.min(axis=1, keepdims=True)
    if exact:
        return solve_exactly(costs, size, coverage, time_limit)
    return np.sort(_run_iterated_search(costs, size, coverage, np.random.default_rng(validate_integer("seed", seed))))


def _to_cost_matrix(distances: ArrayLike) -> Array:
    """Validate `distances` and return a copy as a 2-D array of finite floats."""
    message = "distances must be a table of finite numbers, with a column for each candidate."
    try:
        table = np.array(distances, dtype=float, order="C")
    except TypeError, ValueError:
        raise InputError(message) from None
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise InputError(message)
    return table


def check_coverage(coverage: int, size: int) -> None:
    """Raise `InputError` if `coverage` exceeds the list `size`."""
    if coverage > size:
        raise InputError(f"a coverage of {coverage} needs a list of at least {coverage} cases, not {size}. Lower it.")


def _run_iterated_search(costs: Array, size: int, coverage: int, rng: np.random.Generator) -> Array:
    """Iterated local search: repeatedly replace a few columns of the best list at random and rerun the swap search."""
    columns = np.arange(costs.shape[1])
    is_allowed = np.ones((1, len(columns)), bool)
    best = run_swap_search(costs[None], is_allowed, size, coverage)[0]
    for _ in range(min(_MAX_PERTURBATION_COUNT, int(_PERTURBATION_CELL_BUDGET / (costs.size * size)))):
        unselected = np.setdiff1d(columns, best)
        start = rng.permutation(best)
        replaced_count = min(int(rng.integers(2, 6)), size, len(unselected))
        start[-replaced_count:] = rng.choice(unselected, replaced_count, replace=False)
        attempt = run_swap_search(costs[None], is_allowed, size, coverage, start[None])[0]
        if _compute_objective(costs, attempt, coverage) <= _compute_objective(costs, best, coverage):
            best = attempt
    return best


def _compute_objective(costs: Array, selected: Array, coverage: int) -> tuple[float, float]:
    """Return the cost of the `selected` columns, and their total distance, which breaks ties."""
    cost = np.sort(costs[:, selected], axis=1)[:, :coverage].sum()
    return round(cost, 9), costs[:, selected].sum()


def run_swap_search(costs: Array, is_allowed: Array, size: int, coverage: int, start: Array | None = None) -> Array:
    """Return [problems, size]: lists that no single swap improves, padded with -1.

    `costs` is [problems, rows, columns] and `is_allowed` is [problems, columns]. Without `start`, the initial lists are
    built greedily.
    """
    totals = costs.sum(axis=1)
    penalties = np.where(is_allowed, totals * (_TIE_BREAK_WEIGHT / size), np.inf)
    tolerances = totals.max(axis=1, where=is_allowed, initial=0) * _RELATIVE_TOLERANCE
    selected = np.full((len(costs), size), -1) if start is None else start
    _swap_until_stable(costs, penalties, tolerances, selected, np.empty(costs.shape[2]), np.empty(coverage))
    return selected


@inline_kernel
def _find_kth_smallest_cost(row: Array, selection: Array, smallest: Array) -> float:
    """Return the k-th smallest cost in `row` among the `selection` columns, or infinity if there are fewer than k.

    `smallest` is a scratch buffer of length k.
    """
    for rank in range(len(smallest)):
        smallest[rank] = np.inf
    for column in selection:
        cost = row[column] if column >= 0 else np.inf
        for rank in range(len(smallest)):
            displaced = max(smallest[rank], cost)
            smallest[rank] = min(smallest[rank], cost)
            cost = displaced
    return smallest[len(smallest) - 1]


@kernel
def _swap_until_stable(
    costs: Array, penalties: Array, tolerances: Array, selected: Array, sums: Array, smallest: Array
) -> None:
    """Refill each slot of `selected` in turn with the best column, until a full pass changes nothing.

    With the other slots fixed, a row's marginal cost is the smaller of the new column's cost and its k-th smallest
    current cost, where k is the coverage. `sums`, [columns], and `smallest`, [coverage], are scratch buffers.
    """
    for problem in range(len(costs)):
        selection = selected[problem]
        slot = 0
        stable_count = 0
        while stable_count < len(selection):
            incumbent = selection[slot]
            selection[slot] = -1
            for column in range(len(sums)):
                sums[column] = penalties[problem, column]
            for row in costs[problem]:
                cost_cap = _find_kth_smallest_cost(row, selection, smallest)
                for column in range(len(sums)):
                    sums[column] += row[column] if row[column] < cost_cap else cost_cap
            for selected_column in selection:
                if selected_column >= 0:
                    sums[selected_column] = np.inf
            best = incumbent
            threshold = sums[incumbent] - tolerances[problem] if incumbent >= 0 else np.inf
            for column in range(len(sums)):
                if sums[column] < threshold:
                    best = column
                    threshold = sums[column] - tolerances[problem]
            selection[slot] = best
            stable_count = stable_count + 1 if best == incumbent else 1
            slot = (slot + 1) % len(selection)


def solve_exactly(costs: Array, size: int, coverage: int, time_limit: float = _EXACT_TIMEOUT_SECONDS) -> Array:
    """Return the optimal columns for `costs`, [rows, columns], from an integer program.

    There is one variable per column (whether it is open), then one per cell (whether the column serves the row).
    """
    from scipy.optimize import LinearConstraint, milp  # Slow to import, and seldom needed.

    row_count, column_count = costs.shape
    if costs.size > _MAX_EXACT_CELL_COUNT:
        raise InputError(f"the exact p-median takes at most {_MAX_EXACT_CELL_COUNT:,} distances, not {costs.size:,}.")
    costs = costs * (_MAX_SCALED_COST / (costs.max() or 1))
    opening_costs = costs.sum(axis=0) * (10 * _TIE_BREAK_WEIGHT / size / row_count)
    row_of_cell = sparse.kron(sparse.eye_array(row_count), np.ones((1, column_count)))
    column_of_cell = sparse.kron(np.ones((row_count, 1)), sparse.eye_array(column_count))
    open_columns = sparse.hstack([np.ones((1, column_count)), sparse.csr_array((1, costs.size))])
    servers_of_row = sparse.hstack([sparse.csr_array(costs.shape), row_of_cell])
    served_minus_open = sparse.hstack([-column_of_cell, sparse.eye_array(costs.size)])
    solution = milp(
        np.append(opening_costs, costs),
        integrality=np.arange(column_count + costs.size) < column_count,
        bounds=(0, 1),
        constraints=[
            LinearConstraint(open_columns, size, size),
            LinearConstraint(servers_of_row, coverage, coverage),
            LinearConstraint(served_minus_open, ub=0),
        ],
        options={"mip_rel_gap": 0, "time_limit": time_limit},
    )
    remedy = "Leave out exact=True to use the swap search."
    if solution.status == _TIMEOUT_STATUS:
        raise InputError(f"the exact p-median proved no optimum within {time_limit:g} s. {remedy}")
    selected = np.flatnonzero(solution.x[:column_count] > 0.5) if solution.success else np.empty(0, int)
    if len(selected) != size:
        raise InputError(f"the exact p-median gave no list of {size} ({solution.message}). {remedy}")
    return selected
