"""What a table's header says: which columns hold time, positions and torques, in which units."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from simgap_ros.errors import LogError

QUANTITIES = {
    **dict.fromkeys(("q", "pos", "position", "positions", "angle", "angles", "theta"), "position"),
    **dict.fromkeys(("tau", "torque", "torques", "trq", "effort", "efforts", "eff", "τ"), "torque"),
    **dict.fromkeys(("current", "currents"), "current"),
    "name": "name",  # `rostopic echo -p` writes each joint's name in every row
}
TIME_UNITS = {  # ns in each
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1e9),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e6),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e3),
    **dict.fromkeys(("ns", "nsec", "nsecs", "nanosec", "nanos", "nanoseconds"), 1.0),
    "min": 6e10,
}
_JOINT_UNITS = {
    **dict.fromkeys(("rad", "radians", "nm", "n m"), 1.0),
    **dict.fromkeys(("deg", "degree", "degrees", "°"), math.pi / 180.0),
    **dict.fromkeys(("mrad", "mnm", "nmm"), 1e-3),
    "ncm": 1e-2,
}
_TIME_WORDS = (
    "stamp",
    "timestamp",
    "time",
    "t",
    "datetime",
    "elapsed",
    "zeit",
    "date",
)  # best first
_COMMANDED = {"cmd", "command", "commanded", "des", "desired", "target", "ref", "d"}
_FILLERS = {"measured", "meas", "actual", "act", "field", "j"}
_BRACKETED = re.compile(r"[(\[]([^\d()\[\]]*)[)\]]")
_WORD = re.compile(r"[^\W\d_]+|\d+|°")


@dataclass(frozen=True)
class Column:
    index: int
    scale: float | None = None  # to ns, rad or N m; None where the header gives no unit


@dataclass(frozen=True)
class Columns:
    time: Column | None = None
    nanoseconds: Column | None = None  # the second half of a ROS stamp
    paused: Column | None = None
    joints: dict[str, dict[str, Column]] = field(default_factory=dict)  # by quantity, then joint

    def of(self, quantity: str) -> dict[str, Column]:
        return self.joints.get(quantity, {})


def read_header(cells: Sequence[str], quantity: str | None = None) -> Columns:
    """`quantity` is what a column holds that names only its joint, if the file's name tells."""
    joints: dict[str, dict[str, Column]] = {}
    clocks: list[tuple[int, Column]] = []
    paused = None
    for index, cell in enumerate(cells):
        words, unit = _words(cell)
        if words == ["paused"]:
            paused = Column(index)
        elif (rank := _time_rank(words, unit)) is not None:
            clocks.append((rank, Column(index, TIME_UNITS.get(unit))))
        elif found := _joint_column(cell, words, unit, quantity):
            held, joint = found
            if joint in joints.setdefault(held, {}) and held in ("position", "torque"):
                raise LogError(
                    f"Two columns hold the {held} of one joint: "
                    f"'{cells[joints[held][joint].index]}' and '{cell}'.",
                    "Remove or rename one of them.",
                )
            joints[held][joint] = Column(index, _JOINT_UNITS.get(unit))
    rank, time = min(clocks, key=lambda clock: clock[0], default=(0, None))
    halves = [
        column
        for other, column in clocks
        if time and other == rank and (time.scale, column.scale) == (1e9, 1.0)
    ]
    return Columns(time, halves[0] if halves else None, paused, joints)


def _is_name(cell: str) -> bool:
    return not re.fullmatch(r"[-+.,;|\s\deE]*", cell)


def _words(cell: str) -> tuple[list[str], str]:
    """The lower-case words and numbers of a heading, and its unit."""
    bracketed = _BRACKETED.search(cell.lower())
    words = _WORD.findall(_BRACKETED.sub(" ", cell.lower()))
    if bracketed:
        return words, " ".join(_WORD.findall(bracketed[1]))
    if words and (words[-1] in TIME_UNITS or words[-1] in _JOINT_UNITS):
        return words[:-1], words[-1]
    return words, ""


def _time_rank(words: list[str], unit: str) -> int | None:
    """Lower for a heading that is more surely the samples' own time; None if it is no time."""
    if any(word.isdigit() or word in QUANTITIES for word in words):
        return None
    if not words:
        return len(_TIME_WORDS) if unit in TIME_UNITS else None
    ranks = [rank for rank, word in enumerate(_TIME_WORDS) if word in words]
    if not ranks:
        return None
    # A plain `time` outranks `cycle_time` and `receive_stamp`, but not a header's stamp.
    if "header" in words:
        return -1
    return ranks[0] if set(words) <= set(_TIME_WORDS) else 2 * len(_TIME_WORDS) + ranks[0]


def _joint_column(
    cell: str, words: list[str], unit: str, default: str | None
) -> tuple[str, str] | None:
    named = [word for word in words if word in QUANTITIES]
    if not named:
        return (default, _BRACKETED.sub("", cell).strip()) if default and _is_name(cell) else None
    quantity = "current" if unit in ("a", "ma") else QUANTITIES[named[-1]]
    rest = [word for word in words if word != named[-1] and word not in _FILLERS]
    if _COMMANDED & set(rest):
        quantity, rest = f"commanded {quantity}", [word for word in rest if word not in _COMMANDED]
    if not rest:
        return None
    if rest[-1].isdigit() and set(rest[:-1]) <= {"joint"}:
        return quantity, f"q{int(rest[-1][:9])}"
    return quantity, re.sub(r"_(?=\d)", "", "_".join(rest))
