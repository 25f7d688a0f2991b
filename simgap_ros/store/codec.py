"""Two-way conversions between values and trees of JSON types, which check what they read.

Encoded trees keep their NumPy arrays: a file prints them as lists, and the wire sends their bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.arrays import Array


class MalformedError(Exception):
    """A value has the wrong type or shape. `keys` lead to it, the outermost first."""

    def __init__(self, problem: str, *keys: str) -> None:
        super().__init__(f"at '{'.'.join(keys)}', {problem}" if keys else problem)
        self.problem, self.keys = problem, keys


@dataclass(frozen=True)
class Codec:
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]

    def take(self, tree: Any, key: str) -> Any:
        """Decode `tree[key]`."""
        if key not in _expect(tree, dict, "an object"):
            raise MalformedError("a value is missing", key)
        try:
            return self.decode(tree[key])
        except MalformedError as error:
            raise MalformedError(error.problem, key, *error.keys) from None


def _expect(value: Any, kind: type, words: str) -> Any:
    if not isinstance(value, kind):
        raise MalformedError(f"{words} is expected")
    return value


def array(*shape: int | None, finite: bool = True, dtype: type = float) -> Codec:
    """Numbers of this shape, where None is any length."""

    def checked(value: Any) -> Array:
        try:
            numbers: Array = np.array(value, dtype=dtype)
        except (TypeError, ValueError, OverflowError):
            raise MalformedError("numbers are expected") from None
        if numbers.ndim != len(shape) or any(
            wanted not in (None, found) for wanted, found in zip(shape, numbers.shape, strict=True)
        ):
            raise MalformedError(f"the shape is {numbers.shape} and not {shape}")
        if value is None or (finite and not np.isfinite(numbers).all()):
            raise MalformedError("a number is not finite")
        return numbers

    return Codec(checked, checked)


def converted(inner: Codec, to_inner: Callable[..., Any], from_inner: Callable[..., Any]) -> Codec:
    """A value that is stored as another one."""
    return Codec(
        lambda value: inner.encode(to_inner(value)), lambda tree: from_inner(inner.decode(tree))
    )


def choice(*allowed: Any) -> Codec:
    def decode(value: Any) -> Any:
        if value not in allowed:
            raise MalformedError(f"one of {allowed} is expected")
        return value

    return Codec(lambda value: allowed[allowed.index(value)], decode)


def optional(inner: Codec) -> Codec:
    return Codec(
        lambda value: None if value is None else inner.encode(value),
        lambda tree: None if tree is None else inner.decode(tree),
    )


def tuple_of(inner: Codec) -> Codec:
    return Codec(
        lambda values: [inner.encode(value) for value in values],
        lambda tree: tuple(inner.decode(item) for item in _expect(tree, list, "a list")),
    )


def dict_of(inner: Codec) -> Codec:
    return Codec(
        lambda values: {key: inner.encode(value) for key, value in values.items()},
        lambda tree: {key: inner.take(tree, key) for key in _expect(tree, dict, "an object")},
    )


def record(kind: Any, /, **keys: Codec) -> Codec:
    """A dataclass, stored under the keys given."""
    return Codec(lambda value: put(value, keys), lambda tree: kind(**take(tree, kind, keys)))


def put(value: Any, keys: Mapping[str, Codec]) -> dict[str, Any]:
    """These attributes of `value`, encoded."""
    return {key: codec.encode(getattr(value, key)) for key, codec in keys.items()}


def take(tree: Any, kind: Any, keys: Mapping[str, Codec]) -> dict[str, Any]:
    """Arguments for the dataclass `kind`. Old files lack the newer keys, which have defaults."""
    required = {
        field.name
        for field in fields(kind)
        if field.default is MISSING and field.default_factory is MISSING
    }
    present = _expect(tree, dict, "an object")
    return {
        key: codec.take(tree, key)
        for key, codec in keys.items()
        if key in present or key in required
    }


TEXT = Codec(str, lambda tree: _expect(tree, str, "a string"))
FLAG = Codec(bool, lambda tree: _expect(tree, bool, "true or false"))
INTEGER = Codec(int, lambda tree: _expect(tree, int, "a whole number"))
NUMBER = Codec(lambda value: float(array().encode(value)), lambda tree: float(array().decode(tree)))
BOUND = Codec(float, lambda tree: float(array(finite=False).decode(tree)))  # may be infinite
INTERVAL = converted(array(2, finite=False), list, lambda ends: tuple(ends.tolist()))
TEXTS = tuple_of(TEXT)
PATH = converted(TEXT, str, Path)
