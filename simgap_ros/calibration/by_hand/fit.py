"""The linear fit of still poses, with the scatter that it leaves.

    residual of pose p = Y_p·x + offsets of its log + e_p,    x = R·z,    z ~ N(0, I)

The joints' errors e_p follow one Student distribution, so that a pose in which a hand stayed on
the arm counts for little. Their scales are learnt with x, by expectation and maximisation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.calibration.by_hand.poses import Pose, pose_rows, shares
from simgap_ros.gaussian import Gaussian, gram_of, log_evidence, posterior
from simgap_ros.logs.loading import SEGMENTS_PER_LOG
from simgap_ros.model.arm import Arm
from simgap_ros.signals.probe import torque_scales
from simgap_ros.signals.rows import Rows
from simgap_ros.twin.priors import tool_root, unmodelled_friction
from simgap_ros.twin.twin import ENOUGH_MOTION, OFFSET_SPREAD, Twin

SIDE_DOUBT = 0.5  # of a joint's friction: how much of it a rest keeps is not known from motion
_USUAL_SCATTER = 0.3  # N m, on the strongest joint
_PRIOR_POSES = 2.0  # that the expected scatter is worth
_TAILS = 4.0  # degrees of freedom
_ROUNDS = 12
_LEFT_OUT = 0.25  # a pose's weight, below which it is called touched
_MARGIN = 1.15  # for a scatter that is itself learnt from a dozen poses
_STEP_EVIDENCE = 12.0  # nats, for a change of load between two poses
_MOST_CUTS = 24


@dataclass(frozen=True, eq=False)
class PoseFit:
    rows: Rows  # one for each pose
    standard: Gaussian  # of z
    scatter: Array  # (joints,) N m, the standard deviation of one pose's torque
    touched: Mask  # (poses,)
    products: Array  # [Y y]ᵀ[Y y] with unit noise, and without the logs' own offsets
    load_step: tuple[int, float] | None  # the first pose with another load, and its extra kg

    def load_step_in_words(self) -> str:
        assert self.load_step is not None
        first, mass = self.load_step
        before, after = self.rows.time[first - 1 : first + 1]
        return (
            f"The load changes within the data, between the poses at {before:.1f} s and "
            f"{after:.1f} s, by about {mass:+.2g} kg."
        )

    def touches_in_words(self) -> list[str]:
        times = ", ".join(f"{time:.0f}" for time in self.rows.time[self.touched])
        return [f"Poses that seem touched count for little, at {times} s."] * bool(times)


def usual_scatter(twin: Twin) -> Array:
    """What one pose's torque is expected to be off by, in N m."""
    arm, baseline = twin.arm, twin.baseline
    if baseline is not None and baseline.noise.pose_scatter is not None:
        return baseline.noise.pose_scatter
    if baseline is not None and baseline.motion_time >= ENOUGH_MOTION:
        return np.hypot(baseline.noise.misfit, SIDE_DOUBT * baseline.noise.stiction)
    scales = torque_scales(arm)
    friction = unmodelled_friction(arm) + arm.nominal[arm.layout.term("coulomb")]
    return np.hypot(_USUAL_SCATTER * np.sqrt(scales / scales.max()), SIDE_DOUBT * friction)


def fit_poses(arm: Arm, poses: Sequence[Pose], base: Array, root: Array, usual: Array) -> PoseFit:
    """The step from the coefficients `base`, with the prior `root`·z and a `usual` scatter."""
    rows, share = pose_rows(arm, poses), shares(poses)
    target, offsets = rows.residual(base), _own_offsets(rows)
    design = np.dstack([rows.regressor @ root, offsets])
    plain = _learn(design, target, share, usual, np.inf)
    scatter, weights = _learn(design, target, share, usual, _TAILS)
    scale = np.sqrt(share * weights)[:, None, None] / (_MARGIN * scatter[:, None])
    products = _less_leading(
        gram_of(scale * np.dstack([offsets, rows.regressor, target])), offsets.shape[2]
    )
    standard = posterior(root.T @ products[:-1, :-1] @ root, products[:-1, -1] @ root)
    scale = np.sqrt(share)[:, None, None] / plain[0][:, None]
    load = rows.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link
    load_step = _load_step(scale * design, scale * load, scale * target[..., None])
    return PoseFit(rows, standard, scatter, weights < _LEFT_OUT, products, load_step)


def _own_offsets(rows: Rows) -> Array:
    """Columns (poses, joints, offsets) by which several logs differ from what they share."""
    log = rows.segment // SEGMENTS_PER_LOG
    member = log[:, None] == np.unique(log if np.ptp(log) else [])
    return OFFSET_SPREAD * np.kron(member[:, None, :], np.eye(rows.torque.shape[1]))


def _learn(
    design: Array, target: Array, share: Array, usual: Array, tails: float
) -> tuple[Array, Array]:
    """Each joint's scatter, and each pose's weight (ν + joints) / (ν + Σ e²/σ²)."""
    scatter, weights = usual, np.ones(len(target))
    for _ in range(_ROUNDS):
        scale = np.sqrt(share * weights)[:, None, None] / scatter[:, None]
        products = gram_of(scale * np.dstack([design, target]))
        mean, covariance = posterior(products[:-1, :-1], products[:-1, -1])
        power = (target - design @ mean) ** 2 + np.sum((design @ covariance) * design, axis=2)
        if np.isfinite(tails):
            weights = (tails + len(usual)) / (tails + (power / scatter**2).sum(axis=1))
            weights /= np.average(weights, weights=share)
        total = _PRIOR_POSES * usual**2 + (share * weights) @ power
        scatter = np.sqrt(total / (_PRIOR_POSES + share.sum()))
    return scatter, weights


def _less_leading(products: Array, count: int) -> Array:
    """The Schur complement: the first `count` columns, with a standard normal prior, are gone."""
    cross = products[:count, count:]
    return products[count:, count:] - cross.T @ posterior(products[:count, :count], cross.T).mean.T


def _load_step(design: Array, load: Array, target: Array) -> tuple[int, float] | None:
    """The cut at which another load explains most, if that is beyond chance."""
    found, root, index = [], tool_root(1.0), np.arange(len(design))[:, None, None]
    for cut in range(1, len(design), len(design) // _MOST_CUTS + 1):
        columns = np.dstack([design, (index >= cut) * load @ root, target])
        products = _less_leading(gram_of(columns), design.shape[2])
        gram, moment = products[:-1, :-1], products[:-1, -1]
        found.append((log_evidence(gram, moment), cut, root[0] @ posterior(gram, moment).mean))
    evidence, cut, mass = max(found, default=(0.0, 0, 0.0))
    return (cut, float(mass)) if evidence > _STEP_EVIDENCE else None
