"""The envelope of every stored file: strict JSON with a format, a version and a checksum."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.errors import StateError
from simgap_ros.outputs import note_input
from simgap_ros.store.codec import MalformedError

VERSION = 1  # rises only if an older reader would misread a file; added keys do not count
LARGEST_FILE = 256 * 2**20  # bytes; a calibration of a seven-joint arm takes under 1 MB
_PREFIX = "simgap/"


def render(kind: str, content: Mapping[str, Any]) -> str:
    """The text of a file of this `kind`, with one row of numbers to a line."""
    body = {"format": _PREFIX + kind, "version": VERSION, **strict(content)}
    text = _indented(body, "")
    return f'{text[:-2]},\n  "checksum": "{checksum(_parse_for_checksum(text))}"\n}}\n'


def read(path: Path, *kinds: str) -> dict[str, Any]:
    """The checked content of a file of one of these kinds."""
    note_input(path)
    data = _read_bytes(path, kinds[0])
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _foreign(path, kinds[0], f" ({error})") from error
    with blamed_on(path):
        _check_format(path, content, kinds)
        if "checksum" in content and content["checksum"] != checksum(_parse_for_checksum(data)):
            raise StateError(
                f"{path} is damaged: its content does not match its checksum.",
                "Restore it from a copy, or move it away. If you edited it on purpose, "
                'delete its "checksum" entry.',
            )
    return dict(content)


def checksum(content: Mapping[str, Any]) -> str:
    """A digest of the values, which neither layout nor the order of keys enters."""
    values = {key: value for key, value in content.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Report content that cannot be decoded as damage to this file."""
    try:
        yield
    except (MalformedError, ValueError, RecursionError) as error:
        raise StateError(
            f"{path} is damaged ({error}). It was left as it is.",
            "Restore it from a copy, or move it away and make it anew.",
        ) from error


@contextmanager
def storing(what: Path | str) -> Iterator[None]:
    """Refuse figures that could not be read back, so that they never replace sound ones."""
    try:
        yield
    except MalformedError as error:
        raise StateError(
            f"Cannot store {what}: {error}.", "Check the log with simgap inspect, and fit again."
        ) from error


def strict(value: Any) -> Any:
    """Plain lists and numbers. JSON has no infinity, so that becomes the string "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else strict(value.tolist())
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value


def _parse_for_checksum(text: str | bytes) -> Any:
    return json.loads(text, parse_int=float)  # other programs rewrite 1.0 as 1


def _indented(value: Any, margin: str) -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{json.dumps(key)}: {_indented(value[key], inner)}" for key in value)
        return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
    if isinstance(value, list) and value and not isinstance(value[0], int | float):
        return "[\n" + ",\n".join(inner + _indented(item, inner) for item in value) + f"\n{margin}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _read_bytes(path: Path, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise StateError(
            f"Cannot read the {kind} file {path}: {error.strerror or error}.",
            "Check the path and its permissions.",
        ) from error
    if len(data) > LARGEST_FILE:
        raise _foreign(path, kind)
    return data


def _check_format(path: Path, content: Any, kinds: tuple[str, ...]) -> None:
    if not isinstance(content, dict):
        raise _foreign(path, kinds[0])
    found, version = content.get("format"), content.get("version")
    if not isinstance(found, str) or not found.startswith(_PREFIX):
        raise _foreign(path, kinds[0])
    if found.removeprefix(_PREFIX) not in kinds:
        raise StateError(
            f"{path} is a {found.removeprefix(_PREFIX)} file.", f"Give a {kinds[0]} file."
        )
    if not isinstance(version, int) or version < 1:
        raise MalformedError("a whole number is expected", "version")
    if version > VERSION:
        raise StateError(
            f"{path} has format version {version}, and this simgap reads up to {VERSION}.",
            "Upgrade simgap_ros.",
        )


def _foreign(path: Path, kind: str, detail: str = "") -> StateError:
    return StateError(
        f"{path} is damaged{detail}, or is not a simgap {kind} file. It was left as it is.",
        "Give a file that simgap wrote, restore this one from a copy, or move it away.",
    )
