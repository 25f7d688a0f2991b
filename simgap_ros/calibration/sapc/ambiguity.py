"""The ambiguity report: what the data left open, whether that touches the payload, what to do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.refit import flange_load_is_a_body
from simgap_ros.calibration.sapc.screening import Screened, listed
from simgap_ros.settings import Settings
from simgap_ros.twin.doubts import ON_LAST_AXIS, SAY_IT_IS_A_TOOL
from simgap_ros.twin.hose import Lift
from simgap_ros.twin.leakage import (
    leakage_interval,
    payload_mass_functional,
    shared_directions,
)
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import OFFSET_SPREAD

COMMISSION_FIRST = (
    "Commission first: run simgap commission on a log of this arm with a bare flange or a known "
    "tool, and pass the result as --baseline. Until then the model's errors look like a payload."
)
PULLED = "Something seems to pull on the flange"
_MATTERS = 0.05  # of the payload's mass, or the smallest mass that matters if that is more
_STRETCH = 0.04  # m; a load spread further along the axis, and reaching behind the flange, is odd
_SLACK = 0.01  # m of spread that discretisation alone can cause
_SURE = 2.5  # standard deviations
_BLIND = 2.0  # times the smallest mass that matters
_QUANTITIES = {"m": "mass", "c": "centre of mass", "i": "inertia"}  # by a component's initial
_KNOWN_INERTIA = (
    "To take the tool off this twin, subtract its known inertia (simgap edit --remove-tool) "
    "instead of clearing a link."
)


@dataclass(frozen=True, eq=False)
class Circumstances:
    """What the report needs to know beyond the calibration itself."""

    screened: Screened
    faults: Sequence[str]  # why the fit does not account for the data
    free_load: Array  # the flange load, as fitted without requiring it to be a body
    pull: float  # N by which something seems to pull sideways or as a spring; 0 if nothing does
    lift: Lift
    offsets: Array  # (joints,) N m that the nuisances took


@dataclass(frozen=True)
class _Remark:
    note: str
    next_step: str = ""
    flags: bool = False


def report(calibration: Calibration, found: Circumstances, settings: Settings) -> Calibration:
    """The calibration with its notes, its flag and the most pressing next step."""
    screened, faults = found.screened, found.faults
    matters = max(settings.smallest_mass, _MATTERS * abs(calibration.payload.apparent_mass))
    remarks = [
        *_load_steps(screened),
        *_pull(calibration, found, settings),
        *_faults(calibration, faults),
        *_ties(calibration, matters),
        *_shared(calibration, matters),
        *_shape(calibration, found.free_load),
        *_undetermined(calibration),
        *_unseen(calibration, settings),
        *_offsets(found.offsets),
        *_contacts(screened),
    ]
    steps = [remark for remark in remarks if remark.next_step]
    steps.sort(key=lambda remark: not remark.flags)
    doubts = tuple(remark.note for remark in remarks if remark.flags)
    return replace(
        calibration,
        explained=not faults and not screened.load_steps,
        flagged=bool(doubts),
        doubts=doubts,
        notes=tuple(remark.note for remark in remarks),
        next_step=steps[0].next_step if steps else "",
    )


def _load_steps(screened: Screened) -> Iterator[_Remark]:
    if screened.load_steps:
        cause, remedy = screened.load_steps_in_words()
        first, last = screened.span
        yield _Remark(
            f"{cause} Only the part from {first} to {last} is fitted.", remedy, flags=True
        )


def _pull(calibration: Calibration, found: Circumstances, settings: Settings) -> Iterator[_Remark]:
    """A steady lift is no doubt, unless the owner has denied it or no body comes with it."""
    load, remedy = calibration.payload, "Give the hose slack, or take it off, and weigh again."
    if found.pull:
        yield _Remark(
            f"{PULLED} with about {found.pull:.1f} N, as a hose or a cable does. The figures allow "
            "for it, if it pulls steadily or like a spring.",
            remedy,
            flags=True,
        )
    elif found.lift.is_shown and load.apparent_mass:
        _, (low, high) = found.lift.own_mass(load.apparent_mass, load.apparent_mass_interval)
        force = found.lift.mean * np.linalg.norm(calibration.twin.arm.gravity)
        how = f"{'upwards' if force > 0.0 else 'downwards'} with about {abs(force):.1f} N"
        if settings.hose and not low <= 0.0 <= high:
            yield _Remark(f"A hose or a cable seems to pull {how}, which the apparent mass holds.")
        else:
            yield _Remark(f"{PULLED}, {how}, and passes for weight.", remedy, flags=True)


def _faults(calibration: Calibration, faults: Sequence[str]) -> Iterator[_Remark]:
    if calibration.twin.baseline is None:
        for fault in faults:
            yield _Remark(fault, COMMISSION_FIRST, flags=True)
        if faults:
            yield _Remark("There is no baseline, so trust no payload here: commission first.")
        return
    remedy = (
        "Look for a cable, a contact or a load that moves, and cut such parts out with --start and "
        "--end. If the arm itself is different now, commission it again."
    )
    yield from (_Remark(fault, remedy, flags=True) for fault in faults)


def _ties(calibration: Calibration, matters: float) -> Iterator[_Remark]:
    support, mass = calibration.twin.support, calibration.payload.apparent_mass
    low, high = calibration.payload.apparent_mass_interval
    move = "Move where the tied supports differ: simgap excite --calibration designs such a motion."
    for tie in calibration.ties:
        theirs = [name for name in tie.support if name not in support]
        ours = [name for name in support if name not in tie.support]
        differs = abs(tie.payload_mass - mass) > matters
        flags = differs and not low <= tie.payload_mass <= high
        outcome = (
            f"The payload would then be {tie.payload_mass:.3f} kg, not {mass:.3f} kg."
            if differs
            else "The payload is the same either way."
        )
        instead = f" in place of {groups_in_words(ours)}" if ours else ""
        other = f"A change in {groups_in_words(theirs)}{instead}" if theirs else "Another twin"
        note = f"{other} fits as well. {outcome}"
        last_two = [f"link{calibration.twin.arm.joints - back}" for back in (1, 0)]
        if [*theirs, *ours] == last_two:
            yield _Remark(f"{note} {ON_LAST_AXIS}", f"{SAY_IT_IS_A_TOOL} {_KNOWN_INERTIA}", flags)
        else:
            yield _Remark(note, move, flags)


def _shared(calibration: Calibration, matters: float) -> Iterator[_Remark]:
    """Directions inside the refitted groups along which no torque changes."""
    twin, arm = calibration.twin, calibration.twin.arm
    rigid = tuple(
        name for name in calibration.selected if name in twin.support and "joint" not in name
    )
    for pair in combinations(rigid, 2):
        count = shared_directions(arm, pair).shape[1]
        count -= sum(shared_directions(arm, (name,)).shape[1] for name in pair)
        if count:
            yield _Remark(
                f"No motion can tell {groups_in_words(pair)} apart in {count} of their terms, "
                "so only the sum of those is measured."
            )
    if arm.layout.last_link in rigid and len(rigid) > 1:
        mass = payload_mass_functional(arm)
        ends = np.array(leakage_interval(arm, twin.coefficients, mass, rigid))
        low, high = ends - mass @ twin.commissioned
        if high - low > matters:
            yield _Remark(
                f"Mass can pass between the changed links unseen: the payload may be anything from "
                f"{low:.3f} to {high:.3f} kg.",
                f"Calibrate once without the tool, or weigh it. {_KNOWN_INERTIA}",
                flags=True,
            )


def _shape(calibration: Calibration, free_load: Array) -> Iterator[_Remark]:
    """The last link can mimic a change in the wrist, but only as a load of an unlikely shape."""
    twin, arm = calibration.twin, calibration.twin.arm
    if arm.layout.last_link not in calibration.selected or not flange_load_is_a_body(twin):
        return
    if calibration.payload.apparent_mass <= 0.0 or free_load[0] <= 0.0:
        return
    last, height = arm.layout.link(-1), free_load[3] / free_load[0]
    # The variance of the mass along the flange's axis, in m², and its slope in the parameters.
    slope = np.array([height**2, 0, 0, -2 * height, 0.5, 0, 0.5, 0, 0, -0.5]) / free_load[0]
    spread, slope = slope @ free_load, slope @ arm.link_to_flange
    doubt = _SURE * np.sqrt(max(slope @ calibration.covariance[last, last] @ slope, 0.0))
    stretched = spread - doubt > max(_STRETCH, height + _SLACK) ** 2
    if stretched or spread + doubt < -(_SLACK**2):
        shape = "reaches behind the flange" if stretched else "has an inertia that no body has"
        yield _Remark(
            f"The fitted load {shape}, so part of its mass may be a change in the wrist.",
            "Calibrate once without the tool, or weigh it.",
            flags=True,
        )


def _undetermined(calibration: Calibration) -> Iterator[_Remark]:
    load = calibration.payload
    hidden, (low, high) = load.undetermined, load.apparent_mass_interval
    if hidden:
        names = (_QUANTITIES[name[0]] for name in hidden)
        reason = "To weigh it better" if "mass" in hidden else "The mass is measured. For the rest"
        yield _Remark(
            f"The motion leaves the payload's {listed(list(dict.fromkeys(names)))} vague.",
            f"{reason}, tilt and swing the wrist faster: simgap excite designs such a motion.",
            flags=low <= 0.0 <= high and calibration.method == "sapc",  # it claims a payload
        )


def _unseen(calibration: Calibration, settings: Settings) -> Iterator[_Remark]:
    """Finding no payload means little when the data could not have shown one."""
    largest = calibration.payload.apparent_mass_interval[1]
    if not calibration.payload.apparent_mass and largest > _BLIND * settings.smallest_mass:
        yield _Remark(f"A payload of up to {largest:.2g} kg could have gone unseen in these data.")


def _offsets(offsets: Array) -> Iterator[_Remark]:
    for joint in np.flatnonzero(np.abs(offsets) > _SURE * OFFSET_SPREAD):
        yield _Remark(
            f"A constant {offsets[joint]:+.1f} N m on joint {joint + 1} is taken for its sensor's "
            "offset and left out of the twin. If the joint turned only one way, it may be friction."
        )


def _contacts(screened: Screened) -> Iterator[_Remark]:
    if screened.contacts:
        yield _Remark(screened.contacts_in_words())


def groups_in_words(names: Sequence[str]) -> str:
    return listed([re.sub(r"(\d+)", r" \1", name) for name in names]) or "no group"
