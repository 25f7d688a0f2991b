"""Decide on a candidate twin, by the score that explains segments, on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.estimation.belief import Belief, Term
from simgap_ros.estimation.causes import LINK, LOAD
from simgap_ros.estimation.kalman import filtered
from simgap_ros.estimation.state_space import Reading
from simgap_ros.tracking.priors import Circumstances
from simgap_ros.tracking.scores import CYCLE_ROWS, MARGIN, Explanation, Scorer
from simgap_ros.twin.result import Calibration


def explain_rows(
    scorer: Scorer, before: Belief, readings: Sequence[Reading], given: Circumstances
) -> Explanation:
    """What came between a belief and all these rows. The belief's own terms stay."""
    jump = Term(np.arange(scorer.library.size), since=readings[0].time)
    belief = filtered(before.with_term(jump), readings)
    repeats = max(sum(reading.step.moving for reading in readings) / CYCLE_ROWS, 1.0)
    return Explanation(scorer, belief, jump, given, pairs=True, repeats=repeats)


def agrees(found: Explanation, candidate: Calibration, stepped: bool) -> bool:
    """Whether SAPC, which knows only links and joints, has not been misled by something else.

    Only across a step does the misfit cancel, so that the better fit may overrule the odds.
    """
    layout, best = candidate.twin.arm.layout, found.best
    if not found.fits:
        return True
    if not all(cause.model.adoptable for cause in best.came):
        return False
    links = {group for group in candidate.selected if group.startswith("link")}
    inner = bool(links - {layout.last_link})
    joints = {*candidate.selected} - links
    if best.has(LOAD) and (not links or (joints and len(best.came) == 1)):
        return False
    causes = found.belief.space.library.of(LINK)
    if stepped and any({cause.group} == links and found.fits_better(cause) for cause in causes):
        return True
    return inner == best.has(LINK) or not (inner or found.lead >= MARGIN)
