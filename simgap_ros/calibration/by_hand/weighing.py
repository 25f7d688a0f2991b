"""Weigh the flange load from still poses, which show its mass and centre but not its inertia."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.by_hand.advice import next_pose
from simgap_ros.calibration.by_hand.fit import SIDE_DOUBT, PoseFit, fit_poses, usual_scatter
from simgap_ros.calibration.by_hand.poses import FEWEST_POSES, POSES_WANTED, Pose, distinct
from simgap_ros.calibration.errors import LoadChangedError
from simgap_ros.calibration.solver import solve_valid
from simgap_ros.gaussian import root_of
from simgap_ros.model import inertia
from simgap_ros.settings import Settings
from simgap_ros.twin.priors import model_covariance, on_last_link, tool_root
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import is_trifle
from simgap_ros.twin.twin import Nuisance, Twin

NO_INERTIA = "Still poses do not show inertia, so it is not measured."
_ANY_LOAD, _ANY_EXTENT = 10.0, 0.3  # kg and m: a prior that leaves the load to the data
_GYRATION = 0.04  # m, of the compact body that stands in for the inertia
_FARTHEST = 0.5  # m; a centre beyond this is that of a load too light to have one
_EXCESS = 3.0  # times the usual scatter


def weigh_poses(twin: Twin, poses: Sequence[Pose], settings: Settings) -> Calibration:
    """The twin with the flange load that the poses show; of several loads, the latest."""
    arm = twin.arm if twin.baseline is None else twin.baseline.conditioning.as_mounted(twin.arm)
    last, doubts = arm.layout.link(-1), []
    unloaded = twin.change.copy()
    unloaded[last] = 0.0
    base, root, usual = twin.commissioned + unloaded, _prior_root(twin), usual_scatter(twin)
    fit, notes = fit_poses(arm, poses, base, root, usual), []
    while fit.load_step is not None:
        poses, cause = poses[fit.load_step[0] :], fit.load_step_in_words()
        if distinct(poses) < FEWEST_POSES:
            raise LoadChangedError(cause, "Keep one load on, and let go in more poses with it.")
        notes = [f"{cause} Only the later poses are weighed."]
        fit = fit_poses(arm, poses, base, root, usual)
    if (fit.scatter > _EXCESS * usual).any():
        joint = int((fit.scatter / usual).argmax())
        doubts.append(
            f"No one load explains the poses: joint {joint + 1} is left with "
            f"{fit.scatter[joint]:.2f} N m where {usual[joint]:.2f} N m is expected."
        )
    change, covariance = _load_of(twin, fit, settings)
    count = distinct(poses)
    advice = f"Weigh in {POSES_WANTED} poses. {next_pose(arm, poses)}" * (count < POSES_WANTED)
    return summarise(
        twin.with_change(unloaded + change),
        covariance,
        settings,
        method="weigh",
        selected=(arm.layout.last_link,),
        explained=not doubts,
        flagged=bool(doubts),
        doubts=tuple(doubts),
        notes=(
            *doubts,
            f"It is weighed in {count} poses. {NO_INERTIA}",
            *notes,
            *fit.touches_in_words(),
        ),
        next_step="Let go fully in each pose, and give any hose slack." if doubts else advice,
    )


def _prior_root(twin: Twin) -> Array:
    """Of any load, the baseline's error, new offsets, and the friction that a rest keeps."""
    arm, baseline = twin.arm, twin.baseline
    covariance, coulomb = Nuisance.of_new_run(twin).covariance, arm.layout.term("coulomb")
    if baseline is None:
        covariance += model_covariance(arm)
    elif baseline.noise.pose_scatter is None:
        covariance[coulomb, coulomb] += (SIDE_DOUBT * baseline.noise.stiction) ** 2
    load = np.zeros((arm.layout.size, 10))
    load[arm.layout.link(-1)] = arm.flange_to_link @ tool_root(_ANY_LOAD, _ANY_EXTENT)
    return np.hstack([load, root_of(covariance)])


def _load_of(twin: Twin, fit: PoseFit, settings: Settings) -> tuple[Array, Array]:
    """The last link's change and its covariance. The whole load gets a compact inertia."""
    arm, columns = twin.arm, twin.arm.layout.columns(twin.arm.layout.last_link)
    root = tool_root(_ANY_LOAD, _ANY_EXTENT)
    payload, spread = fit.standard.mapped(np.pad(root, [(0, 0), (0, len(fit.standard.mean) - 10)]))
    beneath, change = twin.flange_load - twin.payload, np.zeros(arm.layout.size)
    if is_trifle(payload, settings):
        return change, on_last_link(arm, spread + np.outer(payload, payload))
    whole = beneath + payload
    centre = inertia.centre_of_mass(whole)
    centre *= np.linalg.norm(centre) < _FARTHEST
    compact = inertia.parameters(whole[0], centre, whole[0] * _GYRATION**2 * np.eye(3))
    payload[4:] = (compact - beneath)[4:]
    covariance = on_last_link(arm, spread)
    precision = np.linalg.inv(covariance[np.ix_(columns, columns)])
    wanted = precision @ arm.flange_to_link @ payload
    change[columns] = solve_valid(arm, twin.commissioned, precision, wanted, columns)
    return change, covariance
