"""Let the baseline learn the poses that the arm visits, once nothing is in doubt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.calibration.commissioning.baseline import valid_correction
from simgap_ros.calibration.commissioning.coverage import workspace_uncertainty
from simgap_ros.errors import FitError
from simgap_ros.estimation.belief import Belief
from simgap_ros.estimation.wear import WearMeter
from simgap_ros.model import inertia
from simgap_ros.noise.known_poses import Poses, with_poses
from simgap_ros.noise.process import Step
from simgap_ros.signals.rows import ROW_PERIOD
from simgap_ros.twin.twin import ENOUGH_MOTION, Baseline, Twin

_QUARANTINE = round(15.0 / ROW_PERIOD)  # rows of motion without a doubt, before and after
WORTHWHILE = 0.8  # of an uncertainty: a new figure that does no better is not worth taking
_FAR_BETTER = 0.5  # the same share for a friction, since taking a new one forgives its wear
_KNOWN_FRICTION = 0.03  # N m; a friction known this well is the reference for wear, and stays
_FORGETTING = 0.25  # rad of exploring, after which the links no longer fit the earlier poses


class BaselineUpdater:
    def __init__(self, poses: Poses) -> None:
        self._poses, self._explored = poses, 0.0
        self._waiting: Belief | None = None
        self._steps: list[Step] = []

    def doubt(self) -> None:
        self._waiting, self._steps = None, []

    def observe(
        self, block: Sequence[Step], belief: Belief, twin: Twin, wear: WearMeter
    ) -> Baseline | None:
        """A baseline with θ and P as they were one quarantine ago, if they are clearly better."""
        baseline = twin.baseline
        assert baseline is not None
        # A routine teaches its own misfit, which a restart in another area would trust.
        if block[-1].in_routine or baseline.motion_time < ENOUGH_MOTION:
            self.doubt()
            return None
        self._steps += [step for step in block if step.moving]
        if len(self._steps) < _QUARANTINE:
            return None
        cleared, poses, steps = self._waiting, self._poses, self._steps
        self._waiting, self._steps = belief, []
        self._remember(steps)
        if cleared is None:
            return None
        try:
            wider = _with_knowledge(twin, baseline, cleared, wear)
        except FitError:
            return None
        return wider and replace(wider, poses=poses)

    def _remember(self, steps: list[Step]) -> None:
        if steps[-1].explored - self._explored > _FORGETTING:
            self._poses, self._explored = (), steps[-1].explored
        self._poses = with_poses(self._poses, np.array([step.position for step in steps]))


def _with_knowledge(twin: Twin, old: Baseline, belief: Belief, wear: WearMeter) -> Baseline | None:
    arm, layout, part = twin.arm, twin.arm.layout, belief.space.coefficients
    before, after = old.covariance, belief.covariance[part, part]
    settled = wear.spread(before) <= np.maximum(_KNOWN_FRICTION, wear.spread(after) / _FAR_BETTER)
    kept = layout.columns(*(f"joint{joint + 1}" for joint in np.flatnonzero(settled)))
    kept = np.setdiff1d(kept, layout.term("offset"))
    belief = belief.replaced(kept, twin.coefficients[kept], before[np.ix_(kept, kept)])
    covariance = belief.covariance[part, part].copy()
    gain = workspace_uncertainty(arm, covariance) / workspace_uncertainty(arm, before)
    if gain.min() > WORTHWHILE:
        return None
    correction = valid_correction(arm, old.correction + belief.drift(twin), covariance)
    new = replace(old, correction=correction, covariance=covariance)
    links = replace(twin, baseline=new).coefficients[layout.links].reshape(-1, 10)
    return new if all(map(inertia.is_valid, links)) else None
