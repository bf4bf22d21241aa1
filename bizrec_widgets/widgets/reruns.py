"""Close the views of a re-executed notebook cell, which would otherwise stay in memory with their caches."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from IPython.core.getipython import get_ipython

if TYPE_CHECKING:
    from bizrec_widgets.widgets.view import View


class _CellExecution(NamedTuple):
    """One execution of a cell, and the views that it created."""

    message_id: str
    views: "list[View]"


_last_execution_by_cell: dict[Hashable, _CellExecution] = {}


def close_previous_cell_views(view: "View") -> None:
    """Register `view` with the executing cell, and close the views of that cell's previous execution."""
    shell = get_ipython()
    kernel = getattr(shell, "kernel", None)
    request = kernel.get_parent() if kernel else {}
    code = request.get("content", {}).get("code")
    if not code:
        return
    cell_key = request.get("metadata", {}).get("cellId", code)
    message_id = request["header"]["msg_id"]
    last_execution = _last_execution_by_cell.get(cell_key, _CellExecution(message_id, []))
    if last_execution.message_id == message_id:
        _last_execution_by_cell[cell_key] = _CellExecution(message_id, [*last_execution.views, view])
        return
    _last_execution_by_cell[cell_key] = _CellExecution(message_id, [view])
    for previous_view in last_execution.views:
        if previous_view.workspace is view.workspace:
            view.owns_workspace = view.owns_workspace or previous_view.owns_workspace
            previous_view.owns_workspace = False
        elif _is_workspace_unreferenced(shell, previous_view):
            previous_view.owns_workspace = True
        previous_view.close()
        _remove_from_output_history(shell, previous_view)


def _is_workspace_unreferenced(shell: Any, view: "View") -> bool:
    """Return whether `view.workspace` is neither bound to a notebook variable nor owned by a registered view."""
    if any(value is view.workspace for value in shell.user_ns.values()):
        return False
    registered_views = (other for execution in _last_execution_by_cell.values() for other in execution.views)
    return not any(other.owns_workspace and other.workspace is view.workspace for other in registered_views)


def _remove_from_output_history(shell: Any, view: "View") -> None:
    """Delete the `Out[n]` and `_n` references, by which IPython keeps a closed view in memory."""
    outputs = shell.history_manager.output_hist
    for execution_count in [execution_count for execution_count, output in outputs.items() if output is view]:
        del outputs[execution_count]
        shell.drop_by_id({f"_{execution_count}": view})
