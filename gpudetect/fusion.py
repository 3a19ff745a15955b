"""Lets a backend run one kernel in place of a function's chain of array operations."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Forms = Mapping[str, Callable[..., Any]]

_forms: ContextVar[_Forms | None] = ContextVar("fused forms", default=None)


class UnsuitableError(Exception):
    """A fused form does not take these arguments, and has changed nothing."""


def fusable(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Mark a function for which a backend may have a fused form, of the same name and parameters.

    The body defines the result. It runs wherever there is no such form, or the form declines.
    """
    name = function.__name__.lstrip("_")

    @wraps(function)
    def either(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        if (forms := _forms.get()) and name in forms:
            try:
                return forms[name](*args, **kwargs)
            except UnsuitableError:
                pass
        return function(*args, **kwargs)

    return either


@contextmanager
def using(forms: _Forms) -> Iterator[None]:
    """Have this thread call these fused forms, by name, in place of `fusable` functions."""
    token = _forms.set(forms)
    try:
        yield
    finally:
        _forms.reset(token)
