"""Turn an open change's explanation into changes that stand.

A change that only revises a standing one is added to it, and shows that that one drifts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LOAD_ROOT, WIDTH
from simgap_ros.estimation.kalman import filtered
from simgap_ros.gaussian import Gaussian
from simgap_ros.tracking.changes import Change, Contact
from simgap_ros.tracking.open_change import QUIET, SLIGHT, OpenChange
from simgap_ros.tracking.scores import MARGIN, Explanation, Hypothesis

_FASTEST_POURING = 0.02  # kg/√s; a looser load would swallow a part
_MOST_CHANGES = 4  # beyond which each costs more than it tells, and alike ones are merged


@dataclass(frozen=True, eq=False)
class Settlement:
    """What an open change turned out to be. Without one, standing changes have gone unseen."""

    opened: OpenChange | None
    gone: Sequence[Change] = ()
    came: Sequence[Change] = ()  # the open one itself, and a second that came with it
    revised: Change | None = None  # it was only a change of this one
    contact: Contact | None = None  # a force came and went meanwhile
    end: float = 0.0  # s, when the present steady state began
    faded: bool = False  # what has gone was too faint to have been there


def pouring(mass: float, seconds: float) -> Array:
    """The drift of a load's mass and first moments that follows so many kg in so many seconds."""
    rate = min(2.0 * abs(mass) / max(seconds, 1.0), _FASTEST_POURING)
    return (rate / LOAD_ROOT[0, 0]) ** 2 * (np.arange(len(LOAD_ROOT)) < WIDTH)


def safest(opened: OpenChange, found: Explanation) -> Hypothesis:
    """The winner, unless it is too faint, too unsteady or too poor a fit to go by its name."""
    best, library = found.best, found.belief.space.library
    if not best.gone and found.score < MARGIN * (not opened.is_certain):
        return Hypothesis()
    if (best.is_external or not found.fits) and best.came and not opened.is_steady:
        return best if not opened.motion else Hypothesis(came=(library.any_torque,))
    return best if found.fits or not best.came else Hypothesis(came=(library.everything,))


def settle(
    opened: OpenChange, found: Explanation, standing: Sequence[Change], hypothesis: Hypothesis
) -> tuple[Belief, Settlement]:
    """The belief under this hypothesis, with a term for each change that came."""
    library, change, end = found.belief.space.library, opened.change, opened.path.first.time
    age = change.age(opened.path.last.time)
    came = [change, replace(change)][: len(hypothesis.came)]
    for each, cause in zip(came, hypothesis.came, strict=True):
        each.cause, each.motion = cause, opened.path.first.motion
        drift = opened.drift if cause is library.any_torque else None
        each.term = Term(cause.columns, drift, is_force=each.is_external and not each.is_mixed)
    if library.any_torque in hypothesis.came:  # its rows have taught nothing
        belief = filtered(opened.anchor.with_term(change.term), [opened.path.last])
    else:
        belief = found.settled(hypothesis.gone, [each.term for each in came])
    if library.pouring in hypothesis.came:  # its rate gives way to a random walk
        belief = belief.poured(
            change.term, found.to_now, pouring(found.load(hypothesis).mean[0], age)
        )
        change.cause, change.term = library.load, belief.terms[-1]
    stays = np.zeros(library.size)
    for sign, changes in (-1.0, hypothesis.gone), (1.0, came):
        for each in changes:
            each.weigh(belief)
            stays[each.term.columns] += sign * each.weights.mean
    change.doubt = opened.doubt * (not (found.is_sure and found.fits))
    change.steady = end, change.mass
    change.grew = change.is_load and (change.is_drifting or opened.has_crept)
    if change.grew:  # as much as it took to find it may have gone into the offsets
        unseen = change.mass * opened.found_after / age
        change.doubt += unseen**2
        # If it is a ramp, that shows again in less time than this.
        change.steady = opened.path.last.time + 2.0 * opened.found_after, change.mass
    forces = [each for each in (*came, *hypothesis.gone) if each.is_external]
    contact = opened.contact(stays * (not forces), end)
    for each in forces:
        each.peak = max(each.peak, contact or each.peak) if each in came else each.peak
    belief = belief.without([each.term for each in hypothesis.gone])
    settlement = Settlement(opened, hypothesis.gone, came, None, None if forces else contact, end)
    if len(came) == 1 and change.is_external and (same := forces[-1]) is not change:
        # One force in place of another is the same one, in a new shape.
        same.cause, same.term, same.weights = change.cause, change.term, change.weights
        gone = [each for each in hypothesis.gone if each is not same]
        return belief, replace(settlement, gone=gone, came=(), revised=same)
    elder = _elder(opened, [each for each in standing if each not in hypothesis.gone])
    if len(came) == 1 and elder is not None:
        return _revise(belief, opened, elder, settlement)
    return belief, settlement


def _elder(opened: OpenChange, standing: Sequence[Change]) -> Change | None:
    """The standing change of which the new one is only a revision, if any."""
    change, crowded = opened.change, len(standing) >= _MOST_CHANGES
    for elder in reversed(standing):
        if change.is_load and elder.is_load:
            return elder if opened.revises(elder, change.mass) or crowded else None
        if change.is_external and elder.is_external:
            slight = opened.peak.max() < SLIGHT * elder.peak.torque
            return elder if slight or crowded or elder.is_drifting else None
        if change.cause is elder.cause:
            return elder
    return None


def _revise(
    belief: Belief, opened: OpenChange, elder: Change, settlement: Settlement
) -> tuple[Belief, Settlement]:
    change, library, now = opened.change, belief.space.library, opened.path.last.time
    revised, before = replace(settlement, came=(), revised=elder), replace(elder)
    before.weigh(belief)
    left = (before.mass + change.mass) * np.sign(before.mass)
    emptied = before.mass * change.mass < 0.0 and left < QUIET * (
        change.load.spread + before.load.spread
    )
    columns, poured = elder.term.columns, elder.is_load and opened.is_gradual and not emptied
    drift = None if emptied else elder.term.drift
    if poured:
        drift = np.maximum(pouring(change.mass, change.age(now)), 0.0 if drift is None else drift)
    if elder.is_external:
        columns = np.unique(np.r_[columns, change.term.columns, library.any_torque.columns])
        drifts = np.zeros(library.size)
        drifts[library.any_torque.columns] = opened.drift
        drifts[elder.term.columns] += 0.0 if drift is None else drift
        drift = drifts[columns]
    elder.term = Term(columns, drift, is_force=elder.is_external)
    belief = belief.merged([before.term, change.term], elder.term)
    elder.weigh(belief)
    elder.steady = now if poured else settlement.end, elder.mass
    elder.earlier, elder.grew = (), elder.grew or poured
    if poured:
        elder.lifted = elder.lifted or before.load
    elif emptied:  # whatever is left is the new change
        change.term, change.weights, elder.weights = elder.term, elder.weights, before.weights
        return belief, replace(settlement, gone=(*settlement.gone, elder))
    elif change.mass < 0.0:  # a part of it has gone
        part = replace(before, weights=Gaussian(-change.weights.mean, change.weights.covariance))
        revised = replace(revised, gone=(*settlement.gone, part))
    return belief, revised
