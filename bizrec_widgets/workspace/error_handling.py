"""Call code that may raise anything, such as user callbacks, without skipping the calls that follow."""

import logging
from collections.abc import Callable, Iterable

log = logging.getLogger("bizrec_widgets")


def to_exception(error: BaseException) -> Exception:
    """Wrap a `BaseException` in `RuntimeError`, so that re-raising a `SystemExit` does not exit the process."""
    if isinstance(error, Exception):
        return error
    wrapped = RuntimeError(f"a background job raised {error!r}")
    wrapped.__cause__ = error
    return wrapped


def call_logging_errors(function: Callable[..., None], *arguments: object) -> None:
    """Call `function` and log any error. For background threads, which have no caller to raise to."""
    try:
        function(*arguments)
    except BaseException:
        log.exception("A job's progress or error callback failed.")


def call_each(calls: Iterable[Callable[[], None]]) -> None:
    """Run every call even if one fails, then raise the first error. Later errors are logged."""
    first_error: BaseException | None = None
    for call in calls:
        try:
            call()
        except KeyboardInterrupt:
            raise  # An interrupt aborts the remaining calls.
        except BaseException as error:
            if first_error is None:
                first_error = error
            else:
                log.exception("A further listener of the workbench failed.")
    if first_error is not None:
        raise first_error
