"""Look again at the changes that stand: further motion may steady or end them."""

from __future__ import annotations

import numpy as np

from simgap_ros.detection.alternatives import NULL_SHARE
from simgap_ros.estimation.belief import Term
from simgap_ros.estimation.external import row_variance
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change, Contact
from simgap_ros.tracking.open_change import QUIET, STEADY_ROWS
from simgap_ros.tracking.scores import CYCLE_ROWS, standing_evidence
from simgap_ros.tracking.tracker import Tracker

_FADED = -0.5  # log evidence; rows that say nothing of a change leave it near zero


def review(tracker: Tracker) -> None:
    """Call it now and then, while no change is open."""
    newest = tracker.recent[-1]
    for change in tracker.changes:
        change.lasted = change.age(newest.time) > tracker.settings.longest_hold
        if change.is_load and change.is_drifting and _has_steadied(tracker, change, newest):
            drifting, change.term = change.term, Term(change.term.columns)
            tracker.resume(tracker.belief.merged([drifting], change.term))
    forces = [change for change in tracker.changes if change.is_external]
    faded = forces if forces and _have_ceased(tracker, forces, newest) else []
    faded += [c for c in tracker.changes if c not in faded and _has_faded(tracker, c, newest)]
    if faded:
        tracker.dismiss(faded)


def _has_steadied(tracker: Tracker, change: Change, newest: Reading) -> bool:
    """Whether its mass has kept within the noise for twice as long as its mean rate would allow."""
    settings = tracker.settings
    band = max(QUIET * change.load.spread, settings.smallest_mass)
    if abs(change.mass - change.steady[1]) > band:
        change.steady = newest.time, change.mass
    gained = abs(change.mass - (0.0 if change.lifted is None else change.lifted.mean[0]))
    crossing = min(change.age(change.steady[0]), newest.time) * band / max(gained, band)
    return newest.time - change.steady[0] > max(settings.longest_hold, 2.0 * crossing)


def _have_ceased(tracker: Tracker, forces: list[Change], newest: Reading) -> bool:
    """Whether a varying force has been within the noise for a while. Also notes their peak."""
    belief, force = tracker.belief, forces[0]
    states = np.concatenate([belief.block(each.term) for each in forces])
    torque = newest.matrix[:, belief.columns[states]] @ belief.mean[states]
    variance = row_variance(belief, [newest])
    if np.abs(torque).max() > force.peak.torque:
        fit = WrenchFit(newest.jacobian[None], torque[None], variance)
        size = np.linalg.norm(fit.wrench[0, :3]), fit.force_sd.max(), np.abs(torque).max()
        force.peak = Contact(*map(float, size))
    variance += tracker.expectation().doubt(newest).diagonal()
    if np.any(torque**2 > QUIET**2 * variance) or not force.steady[0]:
        force.steady = newest.time, 0.0
    quiet = newest.time - force.steady[0] > STEADY_ROWS * ROW_PERIOD
    return quiet and any(each.is_drifting for each in forces)


def _has_faded(tracker: Tracker, change: Change, newest: Reading) -> bool:
    """One that the auditor did not find is left to a fit. One from an earlier run gets time."""
    young = change.onset is None and newest.motion < CYCLE_ROWS
    if young or change.origin or not newest.step.moving:
        return False
    if change.is_drifting:  # a part that is put down gently passes for one that is poured out
        return change.lifted is not None and abs(change.mass) < change.load.spread
    settings = tracker.settings
    of_joint = change.cause is not None and change.cause.group.startswith("joint")
    least = settings.smallest_torque if of_joint else settings.smallest_mass
    return standing_evidence(change.weights, NULL_SHARE * least) < _FADED  # the auditor's null
