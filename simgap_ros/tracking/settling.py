"""Turn an open change's explanation into changes that stand.

A change that only revises a standing one is added to it, and shows that that one drifts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LOAD_ROOT, WIDTH, Cause
from simgap_ros.estimation.kalman import filtered
from simgap_ros.gaussian import Gaussian
from simgap_ros.tracking.changes import Change, Contact
from simgap_ros.tracking.open_change import LOUD, OpenChange
from simgap_ros.tracking.scores import MARGIN, Explanation, Hypothesis

SLIGHT = 0.3  # of a standing force: a new one is then only a change of it
_POURING = 0.02  # kg/√s, of a load that drifts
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


def settle(
    opened: OpenChange,
    found: Explanation,
    standing: Sequence[Change],
    hypothesis: Hypothesis | None,
    heard: bool,
) -> tuple[Belief, Settlement]:
    """By this hypothesis, or else by the best that is safe.

    A step that the auditor has `heard` at its full threshold needs no margin over nothing.
    """
    library, change = found.belief.space.library, opened.change
    hypothesis = hypothesis or _safest(opened, found, 0.0 if heard else MARGIN)
    poured = library.pouring in hypothesis.came
    came = [change, replace(change)][: len(hypothesis.came)]
    for each, cause in zip(came, hypothesis.came, strict=True):
        each.cause, each.path = cause, opened.path
        each.rivals = _rivals(found, hypothesis, cause)
        columns = np.unique(np.concatenate([rival.columns for rival in (cause, *each.rivals)]))
        drift = opened.drift if cause is library.any_torque else None
        each.term = Term(
            columns, drift, is_force=each.is_external and cause is not library.everything
        )
    if library.any_torque in hypothesis.came:  # its rows have taught nothing
        belief = filtered(opened.anchor.with_term(change.term), [opened.path.last])
    else:
        belief = found.settled(hypothesis.gone, [each.term for each in came])
    if poured:  # its rate gives way to a random walk
        belief = belief.poured(change.term, found.to_now)
        change.cause, change.rivals, change.term = library.load, (), belief.terms[-1]
    stays = np.zeros(library.size)
    for sign, changes in (-1.0, hypothesis.gone), (1.0, came):
        for each in changes:
            weigh(each, belief)
            stays[each.term.columns] += sign * belief.mean[belief.block(each.term)]
    forces = [each for each in (*came, *hypothesis.gone) if each.is_external]
    contact = opened.contact(stays * (not forces), opened.path.first.time)
    for each in forces:
        each.peak = max(each.peak, contact or each.peak) if each in came else each.peak
    belief = belief.without([each.term for each in hypothesis.gone])
    end = opened.path.first.time
    settlement = Settlement(opened, hypothesis.gone, came, None, None if forces else contact, end)
    elder = _elder(opened, [each for each in standing if each not in hypothesis.gone])
    if len(came) == 1 and elder is not None:
        return _revise(belief, opened, elder, settlement)
    if change.is_load and (poured or change.origin == "creep"):
        belief = _merged(belief, change, [change], library.load, _pouring(), end)
    return belief, settlement


def weigh(change: Change, belief: Belief) -> None:
    """Bring its weights ξ up to date."""
    change.weights = belief.weights(change.term, change.columns)


def steadied(belief: Belief, change: Change) -> Belief:
    """With a change that drifts no more."""
    term, change.term, change.grew = change.term, Term(change.term.columns), True
    return replace(belief, terms=tuple(change.term if t is term else t for t in belief.terms))


def _safest(opened: OpenChange, found: Explanation, margin: float) -> Hypothesis:
    best, library = found.best, found.belief.space.library
    if not best.gone and found.score < margin:
        return Hypothesis()
    if (best.is_external or not found.fits) and best.came and not opened.is_steady:
        return best if not opened.motion else Hypothesis(came=(library.any_torque,))
    return best if found.fits or not best.came else Hypothesis(came=(library.everything,))


def _rivals(found: Explanation, hypothesis: Hypothesis, cause: Cause) -> tuple[Cause, ...]:
    """The single causes that are not clearly beaten, this one included; or none."""
    library = found.belief.space.library
    if (
        hypothesis != found.best
        or len(hypothesis.came) > 1
        or cause in (library.any_torque, library.pouring)
    ):
        return ()
    alone = [h.came[0] for h in found.plausible if h.gone == hypothesis.gone and len(h.came) == 1]
    alone += [library.load, library.press] * (cause in (library.load, library.press))
    rivals = tuple(
        each for each in dict.fromkeys(alone) if each not in (library.any_torque, library.pouring)
    )
    return rivals if len(rivals) > 1 else ()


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
    change, library, end = opened.change, belief.space.library, settlement.end
    revised = replace(settlement, came=(), revised=elder)
    assert elder.cause is not None
    if elder.is_external:
        columns = np.unique(np.concatenate([e.term.columns for e in (elder, change)]))
        columns = np.union1d(columns, library.any_torque.columns)
        drift = np.zeros(library.size)
        drift[library.any_torque.columns] = opened.drift
        drift[elder.term.columns] += 0.0 if elder.term.drift is None else elder.term.drift
        cause = replace(elder.cause, columns=columns)
        return _merged(belief, elder, [elder, change], cause, drift[columns], end), revised
    if not elder.is_load:
        return _merged(belief, elder, [elder, change], elder.cause, None, end), revised
    before, stepped = replace(elder), not opened.is_gradual or change.origin == "swap"
    weigh(before, belief)
    wander = elder.term.drift if stepped else _pouring()
    belief = _merged(belief, elder, [elder, change], library.load, wander, end)
    if not stepped:
        elder.lifted = elder.lifted or before.load
    elif abs(elder.mass) < LOUD * elder.load.spread or elder.mass < 0.0 < before.mass:
        # It has gone, and whatever is left is the new change.
        change.term, change.weights, change.rivals = elder.term, elder.weights, ()
        elder.weights = before.weights
        return belief, replace(settlement, gone=(*settlement.gone, elder))
    elif change.mass < 0.0:  # a part of it has gone
        part = replace(before, weights=Gaussian(-change.weights.mean, change.weights.covariance))
        revised = replace(revised, gone=(*settlement.gone, part))
    return belief, revised


def _merged(
    belief: Belief,
    heir: Change,
    changes: Sequence[Change],
    cause: Cause,
    drift: Array | None,
    now: float,
) -> Belief:
    term = Term(cause.columns, drift, is_force=heir.is_external)
    belief = belief.merged([each.term for each in changes], term)
    heir.term, heir.rivals, heir.doubt, heir.lead = term, (), 0.0, np.inf
    weigh(heir, belief)
    heir.steady = now, heir.mass
    return belief


def _pouring() -> Array:
    """The drift of a load's weights: of its mass and its first moments."""
    return (_POURING / LOAD_ROOT[0, 0]) ** 2 * (np.arange(len(LOAD_ROOT)) < WIDTH)
