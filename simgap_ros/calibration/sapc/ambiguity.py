"""The ambiguity report: what the data left open, whether that touches the payload, what to do."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.refit import flange_load_is_known
from simgap_ros.calibration.sapc.screening import Instant, Screened
from simgap_ros.settings import Settings
from simgap_ros.twin.doubts import ON_LAST_AXIS, SAY_IT_IS_A_TOOL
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
_MATTERS = 0.05  # of the payload's mass, or the smallest mass that matters if that is more
_STRETCH = 0.04  # m; a load spread further along the axis, and reaching behind the flange, is odd
_SLACK = 0.01  # m of spread that discretisation alone can cause
_SURE = 2.5  # standard deviations
_BLIND = 2.0  # times the smallest mass that matters
_HEAVIEST = 100.0  # kg
_CLEARANCE = 0.5  # s between a change of load and a suggested cut
_LISTED = 5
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
    lightest_visible: float  # kg
    offsets: Array  # (joints,) N m that the nuisances took


@dataclass(frozen=True)
class _Remark:
    note: str
    next_step: str = ""
    flags: bool = False


def report(calibration: Calibration, found: Circumstances, settings: Settings) -> Calibration:
    """The calibration with its notes, its flag and the most pressing next step."""
    screened, faults = found.screened, found.faults
    matters = max(settings.smallest_mass, _MATTERS * abs(calibration.payload.mass))
    remarks = [
        *_load_steps(screened),
        *_faults(calibration, faults),
        *_ties(calibration, matters),
        *_shared(calibration, matters),
        *_shape(calibration, found.free_load),
        *_undetermined(calibration),
        *_unseen(calibration, found.lightest_visible, settings),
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


def load_steps_in_words(screened: Screened) -> tuple[str, str]:
    """Where the load changes, and how to cut out the longest stretch with one load."""
    steps = _listed([_when(step.at) for step in screened.load_steps])
    if len(screened.load_steps) == 1:  # several steps blur each other's sizes
        steps += f", by about {screened.load_steps[0].mass:+.2g} kg"
    edges = [screened.whole[0], *(step.at for step in screened.load_steps), screened.whole[1]]
    first, last = max(pairwise(edges), key=lambda ends: ends[1].time - ends[0].time)
    cut = f", as with --start {first.time + _CLEARANCE:.1f} --end {last.time - _CLEARANCE:.1f}."
    if edges[-1].run:
        cut = ": give each log alone, cut with --start and --end."
    return f"The load changes within the data, at {steps}.", f"Use one load at a time{cut}"


def contacts_note(screened: Screened) -> str:
    times = _listed([_when(instant) for instant in screened.contacts])
    return f"What looks like a contact is left out, at {times}."


def _load_steps(screened: Screened) -> Iterator[_Remark]:
    if screened.load_steps:
        cause, remedy = load_steps_in_words(screened)
        first, last = map(_when, screened.span)
        yield _Remark(
            f"{cause} Only the part from {first} to {last} is fitted.", remedy, flags=True
        )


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
    support, mass = calibration.twin.support, calibration.payload.mass
    move = "Move where the tied supports differ: simgap excite --calibration designs such a motion."
    for tie in calibration.ties:
        theirs = [name for name in tie.support if name not in support]
        ours = [name for name in support if name not in tie.support]
        differs = abs(tie.payload_mass - mass) > matters
        outcome = (
            f"The payload would then be {tie.payload_mass:.3f} kg, not {mass:.3f} kg."
            if differs
            else "The payload is the same either way."
        )
        instead = f" in place of {_groups(ours)}" if ours else ""
        other = f"A change in {_groups(theirs)}{instead}" if theirs else "Another twin"
        note = f"{other} fits as well. {outcome}"
        last_two = [f"link{calibration.twin.arm.joints - back}" for back in (1, 0)]
        if [*theirs, *ours] == last_two:
            yield _Remark(f"{note} {ON_LAST_AXIS}", f"{SAY_IT_IS_A_TOOL} {_KNOWN_INERTIA}", differs)
        else:
            yield _Remark(note, move, differs)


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
                f"No motion can tell {_groups(pair)} apart in {count} of their terms, so only "
                "the sum of those is measured."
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
    if arm.layout.last_link not in calibration.selected or not flange_load_is_known(twin):
        return
    if calibration.payload.mass <= 0.0 or free_load[0] <= 0.0:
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
    hidden = calibration.payload.undetermined
    if hidden:
        reason = "To weigh it" if "mass" in hidden else "The mass is measured. For the rest"
        yield _Remark(
            f"The motion does not determine the payload's {_listed(hidden, most=10)}.",
            f"{reason}, tilt and swing the wrist faster: simgap excite designs such a motion.",
            flags="mass" in hidden,
        )


def _unseen(calibration: Calibration, lightest: float, settings: Settings) -> Iterator[_Remark]:
    """Finding no payload means little when the data could not have shown one."""
    unchanged = calibration.twin.arm.layout.last_link not in calibration.selected
    if unchanged and lightest > _BLIND * settings.smallest_mass:
        limit = f"below about {lightest:.2g} kg" if lightest < _HEAVIEST else "of any size"
        yield _Remark(f"A change of payload {limit} would not show in these data.")


def _offsets(offsets: Array) -> Iterator[_Remark]:
    for joint in np.flatnonzero(np.abs(offsets) > _SURE * OFFSET_SPREAD):
        yield _Remark(
            f"A constant {offsets[joint]:+.1f} N m on joint {joint + 1} is taken for its sensor's "
            "offset and left out of the twin. If the joint turned only one way, it may be friction."
        )


def _contacts(screened: Screened) -> Iterator[_Remark]:
    if screened.contacts:
        yield _Remark(contacts_note(screened))


def _when(instant: Instant) -> str:
    return f"{instant.time:.1f} s" + (f" of log {instant.run + 1}" if instant.run else "")


def _groups(names: Sequence[str]) -> str:
    return _listed([re.sub(r"(\d+)", r" \1", name) for name in names])


def _listed(items: Sequence[str], most: int = _LISTED) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    if len(items) < 2:
        return items[0] if items else "no group"
    return f"{', '.join(items[:-1])} and {items[-1]}"
