"""The option --columns: the user's own word on which columns hold what."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simgap_ros.errors import InputError, LogError
from simgap_ros.logs.tables.columns import candidates, read_header

HOW_TO_NAME = "Other names go with --columns position=NAME,torque=NAME,time=NAME."
# For each role: the stem of the plain headings that its columns get, and the quantity.
_ROLES = {
    "time": ("time", "time"),
    "position": ("q", "position"),
    "torque": ("tau", "torque"),
    "target": ("q_cmd", "commanded position"),
    "command": ("tau_cmd", "commanded torque"),
}
_CHOICE = re.compile(r"(\w+)\s*=\s*(.+?)(?:\[(\d{0,6}):(\d{0,6})\])?")
# What may follow a name in its columns' headings: an index or an element's name, and a unit.
_ELEMENT = r"(?:\[(\d+)\]|[ _.]?(\d+)|/.+?)?( ?[(\[]\D*[)\]])?"


class _Choice(NamedTuple):
    role: str
    name: str
    part: slice

    def headings(self, header: Sequence[str]) -> dict[int, str]:
        """The plain headings of its columns, by index."""
        pattern, stem = re.compile(re.escape(self.name) + _ELEMENT, re.I), _ROLES[self.role][0]
        matches = ((at, pattern.fullmatch(heading)) for at, heading in enumerate(header))
        found = [(at, match) for at, match in matches if match][self.part]
        if self.role == "time":
            return {at: stem + (match[3] or "") for at, match in found[:1]}
        own = [match[1] or match[2] for _, match in found]
        numbers = own if all(own) and self.part == slice(None) else range(len(found))
        return {
            at: f"{stem}[{number}]{match[3] or ''}"
            for (at, match), number in zip(found, numbers, strict=True)
        }


class Naming:
    """Gives the named columns plain headings, so that they are matched as any others are."""

    def __init__(self, option: str | None = None) -> None:
        self._choices = []
        for part in filter(None, map(str.strip, (option or "").split(","))):
            found = _CHOICE.fullmatch(part)
            if found is None or found[1] not in _ROLES:
                raise InputError(
                    f"--columns holds '{part}'.",
                    f"Give ROLE=NAME or ROLE=NAME[FROM:TO], for the roles {', '.join(_ROLES)}.",
                )
            ends = (int(end) if end else None for end in found.groups()[2:])
            self._choices.append(_Choice(found[1], found[2], slice(*ends)))

    def applied(self, header: Sequence[str]) -> tuple[str, ...]:
        """The headings, blank where one would pass for a quantity that is named."""
        if not self._choices:
            return tuple(header)
        taken = {_ROLES[choice.role][1] for choice in self._choices}
        renamed = {at: new for each in self._choices for at, new in each.headings(header).items()}
        return tuple(
            renamed.get(at, "" if _holds(heading) & taken else heading)
            for at, heading in enumerate(header)
        )

    def require(self, path: Path, header: Sequence[str]) -> None:
        for choice in self._choices:
            if not choice.headings(header):
                raise LogError(
                    f"{path} has no column '{choice.name}' for the {choice.role}. It holds "
                    f"{candidates(header)}.",
                    "Give --columns one of these names.",
                )


def _holds(heading: str) -> set[str]:
    columns = read_header.__wrapped__((heading,))
    return {"time"} if columns.time else set(columns.joints)
