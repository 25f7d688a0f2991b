"""What a log's header says: which columns hold time, positions and torques, in which units."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from simgap_ros.errors import LogError

QUANTITIES = {
    **dict.fromkeys(("q", "pos", "position", "positions", "angle", "angles", "theta"), "position"),
    "qpos": "position",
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
_ACTIONS = {"action", "actions"}
_COMMANDED = {"cmd", "command", "commanded", "des", "desired", "target", "ref", "d", "computed"}
_MEASURED = {"measured", "meas", "actual", "act"}
_FILLERS = _MEASURED | {"field", "j", "in"}
# Words in which the headings of one joint's quantities may differ.
_GENERIC = set("obs observation observations robot state states joint joints motor".split())  # noqa: SIM905
_ELEMENT = re.compile(r"\[\d+\]$|(?<=\D)\d+(?=\D*$)")
_MOST_LISTED = 24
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
    joint: tuple[str, ...] = ()  # the words that tell its joint, without the generic ones
    measured: bool = False  # the heading says so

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
    fraction: Column | None = None  # of a second, where the time may count whole ones
    paused: Column | None = None
    joints: dict[str, dict[str, Column]] = field(default_factory=dict)  # by quantity, then joint

    def of(self, quantity: str) -> dict[str, Column]:
        """Also "commanded …", and the "state" and "action" of a dataset, which may be anything."""
        return self.joints.get(quantity, {})

    @property
    def used(self) -> list[int]:
        """The indices of the columns that hold numbers."""
        joints = (held.values() for name, held in self.joints.items() if name != "name")
        others = [column for column in (self.time, self.fraction, self.paused) if column]
        return sorted(column.index for group in (*joints, others) for column in group)


@lru_cache(maxsize=16)  # a dataset's episodes share one header
def read_header(cells: tuple[str, ...], quantity: str | None = None) -> Columns:
    """`quantity` is what a column holds that names only its joint, if the file's name tells."""
    joints: dict[str, dict[str, Column]] = {}
    clocks: list[tuple[int, Column]] = []
    paused = None
    for index, cell in enumerate(cells):
        name, words, unit = _parse(cell)
        if words == ["paused"]:
            paused = Column(index, cell)
        elif (rank := _time_rank(words, unit)) is not None:
            clocks.append((rank, Column(index, cell, unit, tuple(words))))
        elif found := _joint_column(name, words, unit, quantity):
            held, key, joint = found
            if key in joints.setdefault(held, {}) and held in ("position", "torque"):
                raise LogError(
                    f"Two columns hold the {held} of one joint: "
                    f"'{joints[held][key].heading}' and '{cell}'.",
                    f"Remove one of them, or choose with --columns {held}=NAME.",
                )
            joints[held][key] = Column(index, cell, unit, joint, bool(_MEASURED & set(words)))
    return Columns(*_clock(clocks), paused, joints)


def partners(positions: Mapping[str, Column], others: Mapping[str, Column]) -> dict[str, Column]:
    """For each position, the one of `others` that belongs to its joint, if that is clear.

    Their headings may differ in generic words, as `joint_positions` and `motor_torques` do. Among
    several, one that is said to be measured comes first, and then one with the very same words.
    """
    alike: dict[tuple[str, ...], list[Column]] = defaultdict(list)
    for key, column in others.items():
        if key not in positions:
            alike[column.joint].append(column)
    rivals = Counter(column.joint for column in positions.values())
    found = {}
    for key, position in positions.items():
        same = [others[key]] if key in others else []
        near = alike[position.joint] if rivals[position.joint] == 1 else []
        chosen = [each for each in same + near if each.measured] or same or near
        if len(chosen) == 1:
            found[key] = chosen[0]
    return found


def quantity_of(heading: str) -> str | None:
    return next((QUANTITIES[w] for w in reversed(_parse(heading)[1]) if w in QUANTITIES), None)


def candidates(header: Sequence[str]) -> str:
    """The headings for a message: each array or numbered family once, the widest first."""
    widths = Counter(_ELEMENT.sub("", heading)[:80] for heading in header)
    ranked = sorted(widths, key=lambda name: (widths[name] == 1, quantity_of(name) is None))
    listed = [f"{name} ({widths[name]})" if widths[name] > 1 else name for name in ranked]
    return ", ".join(listed[:_MOST_LISTED] + ["…"] * (len(listed) > _MOST_LISTED)) or "nothing"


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
    words, unit = _unit_among(_WORD.findall(re.sub(r"(?<=nano)_(?=sec)", "", name.lower())))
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


def _clock(clocks: list[tuple[int, Column]]) -> tuple[Column | None, Column | None]:
    """The time; and the fraction of a second, if a stamp comes as two columns in either order."""
    best = min((rank for rank, _ in clocks), default=0)
    tied = [column for rank, column in clocks if rank == best]
    for seconds in (column for column in tied if _TIME_UNITS.get(column.unit) == 1e9):
        for other in tied:
            if other.joint == seconds.joint and _TIME_UNITS.get(other.unit, 1e9) < 1e9:
                return seconds, other
    return next(iter(tied), None), None


def _joint_column(
    name: str, words: list[str], unit: str, default: str | None
) -> tuple[str, str, tuple[str, ...]] | None:
    """The quantity, and the joint both as a name and as its telling words."""
    acted, named = bool(_ACTIONS & set(words)), [word for word in words if word in QUANTITIES]
    if "next" in words or (acted and "state" in words):  # a dataset's copies of other frames
        return None
    if named:
        quantity = "current" if unit in ("a", "ma") else QUANTITIES[named[-1]]
    elif default:
        return None if re.fullmatch(r"[-+.,;|\s\deE]*", name) else (default, name, (name,))
    elif (acted or words[:2] == ["observation", "state"]) and words[-1].isdigit():
        quantity = "action" if acted else "state"
    else:
        return None
    rest = [word for word in words if word not in named[-1:] and word not in _FILLERS]
    if named and (acted or _COMMANDED & set(rest)):
        quantity = f"commanded {quantity}"
    rest = [word for word in rest if word not in _COMMANDED | _ACTIONS]
    if not rest:
        return None
    joint = tuple(word.lstrip("0") for word in rest if word not in _GENERIC)
    if rest[-1].isdigit() and set(rest[:-1]) <= {"joint"}:
        return quantity, f"q{int(rest[-1][:9])}", joint
    return quantity, re.sub(r"_(?=\d)", "", "_".join(rest)), joint
