"""What a log's header says: which columns hold time, positions and torques, in which units."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from simgap_ros.errors import LogError

QUANTITIES = {
    **dict.fromkeys(("q", "pos", "position", "positions", "angle", "angles", "theta"), "position"),
    **dict.fromkeys(("tau", "torque", "torques", "trq", "effort", "efforts", "eff", "τ"), "torque"),
    **dict.fromkeys(("current", "currents"), "current"),
    "name": "name",  # `rostopic echo -p` writes each joint's name in every row
}


def _spellings(sizes: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


_KILOPOND = 9.80665  # N
_NEWTONS = _spellings({"n newton": 1.0, "mn": 1e-3, "cn": 1e-2, "dan": 10.0, "kn": 1e3})
_WEIGHTS = _spellings({"kgf kg kp": _KILOPOND, "gf": 1e-3 * _KILOPOND})
_POUNDS = _spellings({"lbf lb lbs pound pounds": 4.4482216152605, "ozf oz": 0.27801385095378})
_METRES = _spellings({"m metre metres meter meters": 1.0, "cm": 1e-2, "mm": 1e-3})
_FEET = _spellings({"ft foot feet": 0.3048, "in inch": 0.0254})
_TORQUE_UNITS = {
    **{f + m: _NEWTONS[f] * _METRES[m] for f in _NEWTONS for m in _METRES},
    **{f + m: _WEIGHTS[f] * _METRES[m] for f in _WEIGHTS for m in _METRES},
    **{unit: _POUNDS[f] * _FEET[m] for f in _POUNDS for m in _FEET for unit in (f + m, m + f)},
}
_ANGLE_UNITS = _spellings(
    {
        "rad rads radian radians": 1.0,
        "mrad": 1e-3,
        "urad μrad": 1e-6,
        "deg degs degree degrees ° o grad grados gradi degrés": math.pi / 180.0,
        "mdeg": math.pi / 180e3,
        "rev revs revolutions turns": 2.0 * math.pi,
    }
)
_TIME_UNITS = _spellings(  # in ns
    {
        "s sec secs second seconds sek": 1e9,
        "ms msec millis millisecond milliseconds": 1e6,
        "us μs usec μsec micros microsecond microseconds": 1e3,
        "ns nsec nsecs nanosec nanos nanosecond nanoseconds": 1.0,
        "min minutes": 6e10,
        "h hours": 3.6e12,
    }
)
_UNITS = {"position": _ANGLE_UNITS, "torque": _TORQUE_UNITS, "time": _TIME_UNITS}
_EXAMPLES = {"position": "rad or deg", "torque": "N m, mNm or lbf ft", "time": "s, ms, µs or ns"}
_TIME_WORDS = ("stamp", "timestamp", "time", "t", "datetime", "elapsed", "zeit", "date")  # by rank
_COMMANDED = {"cmd", "command", "commanded", "des", "desired", "target", "ref", "d"}
_FILLERS = {"measured", "meas", "actual", "act", "field", "j", "in"}
# Words in brackets that are known to be no unit. Any other might be one, so it is never ignored.
_REMARKS = _FILLERS | set(
    "si float double raw filtered sensor encoder link motor side joint base shoulder elbow "  # noqa: SIM905
    "forearm wrist flange pan lift roll pitch yaw abs absolute rel relative since from start utc "
    "gmt local unix posix epoch ros sim wall robot clock time elapsed".split()
)
_BRACKETED = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_WORD = re.compile(r"[^\W\d_]+|\d+|°|%")


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    unit: str = ""  # in lower-case words; empty where the heading gives none

    def scale(self, quantity: str) -> float | None:
        """To ns, rad or N m; None without a unit. Raises if the unit is none of that quantity."""
        if not self.unit:
            return None
        scale = _UNITS[quantity].get(self.unit.replace(" ", ""))
        if scale is None:
            raise LogError(
                f"The heading '{self.heading}' gives '{self.unit}', which is no known unit of "
                f"{quantity}.",
                f"Convert the column to {_EXAMPLES[quantity]}, and name that in the heading. If it "
                "is only a remark, remove it.",
            )
        return scale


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
        name, words, unit = _parse(cell)
        column = Column(index, cell, unit)
        if words == ["paused"]:
            paused = column
        elif (rank := _time_rank(words, unit)) is not None:
            clocks.append((rank, column))
        elif found := _joint_column(name, words, unit, quantity):
            held, joint = found
            if joint in joints.setdefault(held, {}) and held in ("position", "torque"):
                raise LogError(
                    f"Two columns hold the {held} of one joint: "
                    f"'{joints[held][joint].heading}' and '{cell}'.",
                    "Remove or rename one of them.",
                )
            joints[held][joint] = column
    rank, time = min(clocks, key=lambda clock: clock[0], default=(0, None))
    halves = [
        column
        for other, column in clocks
        if time and other == rank
        if (_TIME_UNITS.get(time.unit), _TIME_UNITS.get(column.unit)) == (1e9, 1.0)
    ]
    return Columns(time, halves[0] if halves else None, paused, joints)


def names_a_unit(cell: str) -> bool:
    unit = _parse(f"[{cell}]")[2].replace(" ", "")
    return any(unit in units for units in _UNITS.values())


def _parse(heading: str) -> tuple[str, list[str], str]:
    """A heading without its brackets of units; its lower-case words and numbers; its unit."""
    units: dict[str, None] = {}
    commanded: list[str] = []

    def take_unit(bracket: re.Match[str]) -> str:
        inside = bracket[1].strip().lower()
        words = _WORD.findall(inside)
        if re.fullmatch(r"\d+|(?!x\W*\d)[^\W\d][\w ]*\d", inside) and not _unit_among(words)[1]:
            return bracket[0]  # the joint, as in q[0] or Position (joint 1)
        commanded.extend(word for word in words if word in _COMMANDED - {"d"})
        if "".join(words) not in _TORQUE_UNITS:
            words = [word for word in words if word not in _REMARKS and word not in commanded]
        if words:
            units[inside if re.search(r"\d", inside) else " ".join(words)] = None
        return ""

    name = _BRACKETED.sub(take_unit, unicodedata.normalize("NFKC", heading)).strip()
    words, unit = _unit_among(_WORD.findall(name.lower()))
    if not (unit or units) and words and words[-1] in _TIME_UNITS:
        unit = words.pop()
    spelled = {each.replace(" ", ""): each for each in (*units, unit) if each}
    return name, words + commanded, ", ".join(spelled.values())


def _unit_among(words: list[str]) -> tuple[list[str], str]:
    """Takes out the last unit of angle or torque, as in tau1_lbf_ft or q_deg_1."""
    for end in range(len(words), 0, -1):
        for start in range(max(end - 2, 0), end):
            unit = "".join(words[start:end])
            if unit in _TORQUE_UNITS or (unit in _ANGLE_UNITS and unit not in ("o", "rev")):
                return words[:start] + words[end:], " ".join(words[start:end])
    return words, ""


def _time_rank(words: list[str], unit: str) -> int | None:
    """Lower for a heading that is more surely the samples' own time; None if it is no time."""
    if any(word.isdigit() or word in QUANTITIES for word in words):
        return None
    if not words:
        return len(_TIME_WORDS) if unit in _TIME_UNITS and unit != "h" else None
    ranks = [rank for rank, word in enumerate(_TIME_WORDS) if word in words]
    if not ranks:
        return None
    # A plain `time` outranks `cycle_time` and `receive_stamp`, but not a header's stamp.
    if "header" in words:
        return -1
    return ranks[0] if set(words) <= {*_TIME_WORDS, "in"} else 2 * len(_TIME_WORDS) + ranks[0]


def _joint_column(
    name: str, words: list[str], unit: str, default: str | None
) -> tuple[str, str] | None:
    """The quantity and the joint."""
    named = [word for word in words if word in QUANTITIES]
    if not named:
        is_number = re.fullmatch(r"[-+.,;|\s\deE]*", name)
        return (default, name) if default and not is_number else None
    quantity = "current" if unit in ("a", "ma") else QUANTITIES[named[-1]]
    rest = [word for word in words if word != named[-1] and word not in _FILLERS]
    if _COMMANDED & set(rest):
        quantity, rest = f"commanded {quantity}", [word for word in rest if word not in _COMMANDED]
    if not rest:
        return None
    if rest[-1].isdigit() and set(rest[:-1]) <= {"joint"}:
        return quantity, f"q{int(rest[-1][:9])}"
    return quantity, re.sub(r"_(?=\d)", "", "_".join(rest))
