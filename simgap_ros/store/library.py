"""The tool library: one file in the state folder, shared by the monitor and `simgap tools`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, count
from pathlib import Path
from typing import Any

import numpy as np

from simgap_ros.errors import InputError, StateError
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.store import document
from simgap_ros.store.atomic import atomic_write, lock
from simgap_ros.store.codec import (
    NUMBER,
    TEXT,
    TEXTS,
    Codec,
    array,
    optional,
    put,
    record,
    take,
    tuple_of,
)
from simgap_ros.store.files import heading, load_calibration, stored_arm
from simgap_ros.store.reframing import reframed_tool
from simgap_ros.store.schema import LIFT
from simgap_ros.tools.bodies import body, tensor_entries
from simgap_ros.tools.file import LONGEST_NAME, read_tool, usable_name
from simgap_ros.twin.result import Tie
from simgap_ros.twin.tool import BARE, Tool, same_load

LIBRARY_FILE = "tools.json"
Tools = tuple[Tool, ...]

_SCALE_ERROR = 0.002  # kg, standard deviation of a kitchen scale
_TOOL_SIZE = 0.1  # m, typical of a tool's reach from the flange, and of its radius of gyration
_COVARIANCE = optional(array(10, 10))
_TIE = record(Tie, support=TEXTS, payload_mass=NUMBER, change=array(None))
_STANDING = {
    "doubts": TEXTS,
    "notes": TEXTS,
    "ties": tuple_of(_TIE),
    "lift": LIFT,
    "scale_doubt": NUMBER,
}


def _encode_tool(tool: Tool) -> dict[str, Any]:
    parameters = array(10).encode(tool.parameters)
    return {
        "name": tool.name,
        "origin": tool.origin,
        "mass": parameters[0],
        "com": inertia.centre_of_mass(parameters),
        "inertia": tensor_entries(inertia.central_tensor(parameters)),
        "covariance": _COVARIANCE.encode(tool.covariance),
        **put(tool, _STANDING),
    }


def _decode_tool(tree: Any) -> Tool:
    figures = NUMBER.take(tree, "mass"), array(3).take(tree, "com"), array(6).take(tree, "inertia")
    return Tool(
        TEXT.take(tree, "name"),
        body(*figures),
        _COVARIANCE.take(tree, "covariance"),
        TEXT.take(tree, "origin"),
        **take(tree, Tool, _STANDING),
    )


TOOL = Codec(_encode_tool, _decode_tool)
TOOLS = tuple_of(TOOL)


class Library:
    """Measured tools are read in the flange frame of `arm`, or else of the twin beside them.

    With `arm`, a library that was measured on another model is refused.
    """

    def __init__(self, folder: Path, arm: Arm | None = None) -> None:
        self.path, self._arm = folder / LIBRARY_FILE, arm

    def read(self) -> Tools:
        return self._read()[0]

    def edit(self, change: Callable[[Tools], Tools], patience: float = 5.0) -> Tools:
        """Apply `change` to the latest tools, with no other writer in between."""
        with lock(self.path.with_suffix(".lock"), patience, "Try again."):
            before, made_for = self._read()
            tools = change(before)
            if not same_tools(tools, before):
                content = heading(self._arm)
                ours = content["made_for"]
                measured = any(tool.origin == "measured" for tool in tools)
                content["made_for"] = (made_for or ours) if measured else None
                with document.storing(self.path):
                    content["tools"] = TOOLS.encode(tools)
                atomic_write(self.path, document.render("tools", content))
        return tools

    def flange_guessed(self) -> bool:
        """Whether the measured tools are in the frame of a guess at the flange."""
        if (made_for := self._read()[1]) is None:
            return False
        # The first release did not say so, but its guess was the last link.
        last_link = re.search(rf"(?<!\d){made_for.get('joints')}$", str(made_for.get("flange")))
        return bool(made_for.get("flange_guessed", last_link))

    def stamp(self) -> tuple[int, ...]:
        """Changes whenever the file does."""
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _read(self) -> tuple[Tools, Any]:
        if not self.path.exists():
            return (), None
        content = document.read(self.path, "tools")
        with document.blamed_on(self.path):
            tools, made_for = TOOLS.take(content, "tools"), content.get("made_for")
        if made_for is None:
            return tools, None
        # Without an arm, the tools stay as they are unless a twin of their model lies beside them.
        with suppress(*([StateError] if self._arm is None else [])):
            new = self._arm or load_calibration(self.path.parent).twin.arm
            old = stored_arm(self.path, content, new)
            return tuple(reframed_tool(tool, old, new) for tool in tools), heading(new)["made_for"]
        return tools, made_for


def read_tools(path: Path, arm: Arm) -> Tools:
    """The tools of a state folder or of its library file, or the one of a tool file."""
    if not path.is_dir() and path.name != LIBRARY_FILE:
        return (read_tool(path),)
    stored = Library(path if path.is_dir() else path.parent, arm)
    if not stored.path.exists():
        raise InputError(
            f"There is no tool library {stored.path}.", "Give a monitor's state folder."
        )
    return stored.read()


def find(tools: Sequence[Tool], name: str) -> Tool:
    for tool in tools:
        if tool.name == name:
            return tool
    known = ", ".join(tool.name for tool in tools)
    raise InputError(
        f"There is no tool '{name}'.",
        f"Choose from {known}."
        if known
        else "The library is empty; add one with simgap tools add.",
    )


def added(tools: Tools, new: Tool) -> Tools:
    _check_name(tools, new.name)
    return (*tools, new)


def renamed(tools: Tools, old: str, new: str) -> Tools:
    chosen = find(tools, old)
    _check_name(forgotten(tools, old), new)
    return tuple(replace(tool, name=new) if tool is chosen else tool for tool in tools)


def forgotten(tools: Tools, name: str) -> Tools:
    chosen = find(tools, name)
    return tuple(tool for tool in tools if tool is not chosen)


def weighed(tool: Tool, com_known: bool) -> Tool:
    """The tool, with the uncertainty of all that a scale does not tell."""
    mass = tool.parameters[0]
    moment = _SCALE_ERROR * _TOOL_SIZE + mass * _TOOL_SIZE * (0.05 if com_known else 1.0)
    spread = np.array([_SCALE_ERROR, *[moment] * 3, *[mass * _TOOL_SIZE**2] * 6])
    return replace(tool, covariance=np.diag(spread**2))


def merged(base: Tools, ours: Tools, theirs: Tools) -> Tools:
    """The user's library `theirs`, with what the monitor has changed since both had `base`.

    Where both touched a tool the user wins, and a tool that the monitor found is never dropped.
    """
    before, now = ({tool.name: tool for tool in tools} for tools in (base, ours))
    result = []
    for tool in theirs:
        if tool.name not in before or not same_tools([tool], [before[tool.name]]):
            result.append(tool)
        elif tool.name in now:
            result.append(now[tool.name])
    for tool in ours:
        if tool.name not in before:
            taken = {other.name for other in result}
            names = (f"{tool.name}-{number}" if number > 1 else tool.name for number in count(1))
            result.append(replace(tool, name=next(name for name in names if name not in taken)))
    return tuple(result)


def same_tools(first: Sequence[Tool], second: Sequence[Tool]) -> bool:
    """Equal, but for the rounding of a trip through the file."""
    return len(first) == len(second) and all(
        (a.name, a.origin, a.doubts, a.notes) == (b.name, b.origin, b.doubts, b.notes)
        and np.allclose(a.parameters, b.parameters, rtol=1e-9, atol=1e-12)
        and np.array_equal(np.asarray(a.covariance), np.asarray(b.covariance))
        for a, b in zip(first, second, strict=True)
    )


def too_alike(tools: Sequence[Tool], settings: Settings | None = None) -> list[tuple[str, str]]:
    """The pairs, with the bare flange among them, that the monitor would take for the same load."""
    smallest = (settings or Settings()).smallest_mass
    pairs = combinations([Tool(BARE, np.zeros(10)), *tools], 2)
    return [(a.name, b.name) for a, b in pairs if same_load(a, b, smallest)]


def _check_name(tools: Tools, name: str) -> None:
    if name != usable_name(name):
        raise InputError(
            f"A tool cannot be called {name!r}.",
            f"Use up to {LONGEST_NAME} letters, digits, spaces and _ . + -; "
            f"'{BARE}' is the empty flange.",
        )
    if any(tool.name == name for tool in tools):
        raise InputError(
            f"There is a tool '{name}' already.", "Choose another name, or forget that one first."
        )
