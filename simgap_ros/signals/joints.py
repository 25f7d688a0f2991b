"""Find the arm's joints among the names that a driver or a file uses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from simgap_ros.errors import InputError, SignalError
from simgap_ros.signals.raw import MOST_JOINTS, unnamed

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_NOT_AN_ARM = re.compile("finger|gripper|knuckle|thumb|wheel|caster")
_EXACT, _PREFIXED, _NUMBER = 3, 2, 1
_PATIENCE = 20  # batches of other joints, such as a gripper's, before the arm's are missed
_CACHED_ORDERS = 64


@dataclass(frozen=True)
class Match:
    """The names that stand for the arm's joints, in its order. A higher `quality` is surer."""

    names: tuple[str, ...]
    quality: int


class JointPicker:
    """Picks the arm's columns from a stream, where other joints may have their own messages."""

    def __init__(self, wanted: Sequence[str], chosen: Sequence[str] | None) -> None:
        self._wanted, self._chosen = wanted, chosen
        self._match: Match | None = None
        self._columns: dict[tuple[str, ...], list[int] | None] = {}
        self._strangers: dict[str, None] = {}
        self._unmatched = 0

    @property
    def names(self) -> tuple[str, ...]:
        return self._match.names if self._match else ()

    @property
    def problem(self) -> SignalError | None:
        """Set while samples have come, but none with the arm's joints."""
        if self._match or not self._unmatched:
            return None
        return unknown_joints(self._chosen or self._wanted, list(self._strangers))

    def require_match(self) -> None:
        if (problem := self.problem) is not None:
            raise problem

    def columns(self, names: tuple[str, ...]) -> list[int] | None:
        """Where the arm's joints are among `names`; None if these are other joints."""
        if names not in self._columns:
            if len(self._columns) >= _CACHED_ORDERS:
                self._columns.clear()
            self._columns[names] = self._find(names)
        if self._match is None:
            self._strangers = dict.fromkeys([*self._strangers, *names][:MOST_JOINTS])
            self._unmatched += 1
            if self._unmatched > _PATIENCE:
                self.require_match()
        return self._columns[names]

    def _find(self, names: tuple[str, ...]) -> list[int] | None:
        if len(names) > MOST_JOINTS:
            raise SignalError(
                f"The data name more than {MOST_JOINTS} joints.", "Use the arm's own topic."
            )
        if not (self._match and set(self._match.names) <= set(names)):
            match = match_joints(self._wanted, names, self._chosen)
            if match is None or (self._match and match.quality < self._match.quality):
                return None
            if self._match:
                raise several_arms([self._match.names, match.names])
            self._match = match
        return [names.index(name) for name in self._match.names]


def match_joints(
    wanted: Sequence[str], names: Sequence[str], chosen: Sequence[str] | None = None
) -> Match | None:
    """Match by name, else by name behind a prefix, else by number; None if nothing fits.

    `chosen` is the user's own word: every joint's name from the base up, or one prefix.
    """
    nameless = len(names) >= len(wanted) and tuple(names) == unnamed(len(names))
    if chosen and nameless and not set(chosen) <= set(names) and len(chosen) in (1, len(wanted)):
        # The user vouches for the order; a list of the model's names in another order gives that.
        listed = match_joints(wanted, chosen)
        places = [chosen.index(name) for name in listed.names] if listed else range(len(wanted))
        return Match(tuple(names[place] for place in places), _NUMBER)
    if chosen and len(chosen) == len(wanted):
        spelling = {name.lower(): name for name in names} | {name: name for name in names}
        found = tuple(spelling.get(name) or spelling.get(name.lower(), "") for name in chosen)
        return Match(found, _EXACT) if all(found) else None
    if chosen and len(chosen) > 1:
        raise InputError(
            f"{len(chosen)} joints are named, but the arm has {len(wanted)}.",
            "Name every joint from the base to the tip, or give only their common prefix.",
        )
    if chosen:
        names = [name for name in names if name.lower().startswith(chosen[0].lower())]
    if set(wanted) <= set(names):
        return Match(tuple(wanted), _EXACT)
    for quality, search in ((_PREFIXED, _behind_prefixes), (_NUMBER, _by_number)):
        candidates = search(wanted, names)
        if len(candidates) > 1:
            raise several_arms(candidates)
        if candidates:
            return Match(candidates[0], quality)
    return None


def several_arms(candidates: Sequence[Sequence[str]]) -> SignalError:
    listed = " and ".join(f"{names[0]} … {names[-1]}" for names in candidates)
    return SignalError(
        f"More than one set of joints could be this arm: {listed}.",
        "Choose with --joints (the `joints` parameter of the node): their prefix, or every name.",
    )


def unknown_joints(wanted: Sequence[str], names: Sequence[str]) -> SignalError:
    shown = ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
    return SignalError(
        f"The arm's joints ({', '.join(wanted)}) are not among the "
        f"{len(names)} joint names in the data ({shown or 'none'}).",
        "Check --robot, or list the data's names from the base to the tip with --joints "
        "(the `joints` parameter of the node).",
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _behind_prefixes(wanted: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]]:
    """Sets that differ from the model's names by one prefix, on either side."""
    by_prefix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        for joint in wanted:
            theirs, ours = _plain(name), _plain(joint)
            if theirs.endswith(ours) and not _NOT_AN_ARM.search(theirs.removesuffix(ours)):
                by_prefix[theirs.removesuffix(ours), ""][joint] = name
            elif ours.endswith(theirs) and not theirs.isdigit():
                by_prefix["", ours.removesuffix(theirs)][joint] = name
    complete = (found for found in by_prefix.values() if len(found) == len(wanted))
    return [tuple(found[joint] for joint in wanted) for found in complete]


def _by_number(wanted: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]]:
    """Families such as A1…A7 or joint_0…joint_6, with exactly one member for each joint."""
    families: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in names:
        parts = _NUMBERED.fullmatch(name.lower())
        if parts and not _NOT_AN_ARM.search(name.lower()):
            families[_plain(parts[1]), _plain(parts[3])][int(parts[2])] = name
    return [
        tuple(members[number] for number in sorted(members))
        for members in families.values()
        if sorted(members) in (list(range(len(wanted))), list(range(1, len(wanted) + 1)))
    ]
