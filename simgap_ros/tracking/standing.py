"""Look again at the changes that stand: further motion may overturn, steady or end them."""

from __future__ import annotations

import numpy as np

from simgap_ros.detection.alternatives import NULL_SHARE
from simgap_ros.estimation.causes import LOAD
from simgap_ros.estimation.external import row_variance
from simgap_ros.estimation.state_space import Reading
from simgap_ros.force.wrench import WrenchFit
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.tracking.changes import Change, Contact, Path
from simgap_ros.tracking.open_change import QUIET, STEADY_ROWS
from simgap_ros.tracking.scores import Explanation, Hypothesis, standing_evidence
from simgap_ros.tracking.settling import steadied, weigh
from simgap_ros.tracking.tracker import Tracker

_FADED = -0.5  # log evidence; rows that say nothing of a change leave it near zero
CYCLE_ROWS = 200  # of motion, after which an arm is likely to be showing the same misfit again


def review(tracker: Tracker) -> None:
    """Call it now and then, while no change is open."""
    newest = tracker.recent[-1]
    for change in tracker.changes:
        change.path = (change.path or Path.at(newest)).through([newest])
        change.circumstances = tracker.circumstances(change, change.path)
        if change.rivals:
            _rescore(tracker, change)
        if change.is_load and change.is_drifting and _has_steadied(tracker, change, newest):
            tracker.resume(steadied(tracker.belief, change))
    forces = [change for change in tracker.changes if change.is_external]
    faded = forces if forces and _have_ceased(tracker, forces, newest) else []
    faded += [c for c in tracker.changes if c not in faded and _has_faded(tracker, c, newest)]
    if faded:
        tracker.dismiss(faded)


def _rescore(tracker: Tracker, change: Change) -> None:
    repeats = max(change.motion / CYCLE_ROWS, 1.0)
    given = change.circumstances
    found = Explanation(tracker.scorer, tracker.belief, change.term, given, repeats=repeats)
    scores = np.array([found.score_of(cause) for cause in change.rivals])
    shares = np.exp(scores - scores.max())
    best = change.cause = change.rivals[scores.argmax()]
    unlike = [cause.model.adoptable != best.model.adoptable for cause in change.rivals]
    change.lead = float(scores.max() - scores.max(where=unlike, initial=-np.inf))
    weigh(change, tracker.belief)
    as_load = shares @ [cause.model is LOAD for cause in change.rivals] / shares.sum()
    mass = found.load(Hypothesis(came=(tracker.library.load,))).mean[0] if as_load else 0.0
    change.doubt = float(mass**2 * abs(change.is_load - as_load))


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
    young = change.onset is None and change.motion < CYCLE_ROWS
    if young or change.origin in ("swap", "wear") or not newest.step.moving:
        return False
    if change.is_drifting:  # a part that is put down gently passes for one that is poured out
        return change.lifted is not None and abs(change.mass) < change.load.spread
    settings = tracker.settings
    least = settings.smallest_mass if change.is_load else settings.smallest_torque
    return standing_evidence(change.weights, NULL_SHARE * least) < _FADED
