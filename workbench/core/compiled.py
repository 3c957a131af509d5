"""Compiles inner loops with numba, and caches them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[FunctionT], FunctionT]:
    """numba's `njit`, keeping the function's type, and letting other threads run."""

    def compile_(function: FunctionT) -> FunctionT:
        try:
            return cast(FunctionT, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # nowhere to write a cache, as in a read-only installation
            return cast(FunctionT, njit(nogil=True, **options)(function))

    return compile_
