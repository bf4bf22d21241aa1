"""Hot loops, compiled by numba when they are first called."""

import logging
import sys
from collections.abc import Callable
from functools import update_wrapper
from threading import RLock
from types import FunctionType
from typing import Any, Literal, cast

from bizrec_widgets._utils.numeric.numba_config import override_local_numba_config

log = logging.getLogger("bizrec_widgets")
_dispatcher_lock = RLock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Decorate a function for lazy compilation by numba, with a disk cache and without the GIL.

    A kernel may call other kernels of its own module. Its caller allocates the output arrays.
    """
    return cast(Function, _Kernel(function))


def fast_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but floating-point sums may be reordered, which allows SIMD."""
    return cast(Function, _Kernel(function, fastmath={"reassoc"}))


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but inlined into its callers. Only kernels may call it."""
    return cast(Function, _Kernel(function, forceinline=True, no_cpython_wrapper=True))


def fused_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inline_kernel`, but fused multiply-add is allowed, which rounds once instead of twice."""
    return cast(Function, _Kernel(function, forceinline=True, no_cpython_wrapper=True, fastmath={"contract"}))


def borrow[Value](value: Value) -> Value:
    """Inside a kernel, return a view of an argument, an array or a tuple of arrays, that has no reference count.

    This saves an atomic operation per slice. The Python caller keeps the memory alive; do not return the view.
    """
    return value


class _Kernel:
    """A proxy for a numba dispatcher, which imports numba and compiles on the first call."""

    def __init__(self, function: Any, **options: object) -> None:
        """`options` are passed to `numba.njit`."""
        update_wrapper(self, function)
        self._function = function
        self._options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | options
        self._dispatcher: Any = None

    def __call__(self, *arguments: object) -> Any:
        """Call the compiled function, and recover from a corrupt or unwritable disk cache."""
        try:
            return self._call_with_disk_cache(arguments)
        except OSError as error:
            log.info("Cannot write the numba cache: %s", error)
            return self._build_dispatcher("disabled")(*arguments)

    def _call_with_disk_cache(self, arguments: tuple[object, ...]) -> Any:
        """Call the compiled function. If loading it fails, clear its disk cache and compile it again."""
        dispatcher = self._dispatcher or self._build_dispatcher("reuse")
        try:
            return dispatcher(*arguments)
        except Exception as error:  # Unpickling corrupt bytes can raise any exception type.
            if _is_compiled_for(dispatcher, arguments):
                raise  # The kernel itself failed, and may have modified its arguments.
            log.info("Clearing the numba cache of %s after %r", self._function.__name__, error)
            return self._build_dispatcher("clear")(*arguments)

    def _build_dispatcher(self, cache_mode: Literal["reuse", "clear", "disabled"]) -> Any:
        """Return the numba dispatcher, linked to those of the kernels that it calls. "reuse" keeps existing ones."""
        with _dispatcher_lock:
            if self._dispatcher is not None and cache_mode == "reuse":
                return self._dispatcher
            numba = _import_numba()
            namespace = dict(self._function.__globals__)
            for name in self._function.__code__.co_names:
                if isinstance(namespace.get(name), _Kernel):
                    namespace[name] = namespace[name]._build_dispatcher(cache_mode)
                elif namespace.get(name) is borrow and not numba.config.DISABLE_JIT:
                    from bizrec_widgets._utils.numeric import intrinsics

                    namespace[name] = intrinsics.borrow
            function = update_wrapper(FunctionType(self._function.__code__, namespace), self._function)
            del function.__wrapped__
            try:
                dispatcher = numba.njit(cache=cache_mode != "disabled", **self._options)(function)
            except RuntimeError as error:  # Neither the package directory nor the user's cache is writable.
                log.info("Cannot write the numba cache: %s", error)
                dispatcher = numba.njit(**self._options)(function)
            if cache_mode == "clear":
                dispatcher.recompile()  # With no signature compiled yet, this only resets the cache index.
            self._dispatcher = dispatcher
            return dispatcher


def _import_numba() -> Any:
    """Import numba, and override its configuration file if the working directory is untrusted."""
    if sys.flags.safe_path:  # The launcher sets this flag for Jupyter kernels and their subprocesses.
        override_local_numba_config()
    import numba

    numba.config.reload_config()  # Another library may have imported numba before the override.
    return numba


def _is_compiled_for(dispatcher: Any, arguments: tuple[object, ...]) -> bool:
    """Return whether `dispatcher` has code for the types of `arguments`."""
    numba = _import_numba()
    return numba.config.DISABLE_JIT or tuple(map(numba.typeof, arguments)) in dispatcher.signatures
