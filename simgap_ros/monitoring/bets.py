"""The changes that the auditor bets on: how large they may be, and how small is too small."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.model.poses import pose
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Noise

WIDTH = 4  # directions to a bet; a tensor's change alone falls to the bet of no known shape
SHAPELESS = "unknown"
MASS_SCALE = 1.0  # kg
TORQUE_SCALE = 1.0  # N m, N m s/rad
_LEVER = 0.1  # m, from a link's centre to where mass may be added
_ARMATURE_SCALE = 0.1  # kg m²
# Most changes are tools, and friction changes far more often than a link does.
_PAYLOAD_WEIGHT, _JOINTS_WEIGHT, _LINKS_WEIGHT, _SHAPELESS_WEIGHT = 0.5, 0.42, 0.04, 0.04
_USUAL_WEAR = 0.4
_LIGHT_TOOL = 0.15  # of the usual scale: a narrower bet wins sooner on a small change
# The null's spread, as a share of the smallest change that matters: that change then lies ten
# deviations out, which is the evidence that an alarm takes.
_NULL_SHARE = 0.1
MISFIT_REACH = 2.0  # standard deviations of the misfit that may line up with one direction
WHOLE_MISFIT = (_NULL_SHARE * MISFIT_REACH) ** -2  # in variances of `misfit_scale`


@dataclass(frozen=True, eq=False)
class Bets:
    """One bet for each link and joint, one on a light tool, and one on a step of any shape."""

    names: tuple[str, ...]
    log_weights: Array  # they sum to 1
    scales: Array  # each bet's size, as a factor on its directions
    directions: Array  # (coefficients, WIDTH × groups): a typical change is N(0, I) along these
    null_scale: Array  # for each direction: the spread of changes too small to matter
    misfit_scale: Array  # likewise, of those that the misfit can mimic in a new work area
    shapeless: Indices  # the directions that make up the last bet
    mass_tolerance: float  # kg: the smallest payload that matters and that no misfit mimics

    def columns(self, bet: int) -> Indices:
        if self.names[bet] == SHAPELESS:
            return self.shapeless
        group = self.names.index(self.names[bet])
        return np.arange(WIDTH * group, WIDTH * (group + 1))


def place_bets(arm: Arm, noise: Noise, settings: Settings) -> Bets:
    layout, joints = arm.layout, arm.joints
    directions = np.zeros((layout.size, 2 * joints, WIDTH))
    tolerances = np.empty((2 * joints, WIDTH))
    for index, link in enumerate(arm.links):
        centre = arm.flange[:3, 3] if index == joints - 1 else inertia.centre_of_mass(link.inertia)
        shapes = inertia.transform_matrix(pose(centre))[:, :WIDTH]
        directions[layout.link(index), index] = shapes * MASS_SCALE * [1.0, *[_LEVER] * 3]
        tolerances[index] = settings.smallest_mass / MASS_SCALE
        terms = [layout.term(name)[index] for name in ("coulomb", "viscous", "offset")]
        directions[terms, joints + index, range(3)] = TORQUE_SCALE
        directions[layout.armature.start + index, joints + index, 3] = _ARMATURE_SCALE
        tolerances[joints + index] = settings.smallest_torque / TORQUE_SCALE
    flat = directions.reshape(layout.size, -1)
    mimicked = _mimicked(arm, noise, directions)
    others = [_LINKS_WEIGHT / max(joints - 1, 1)] * (joints - 1)
    tool = _PAYLOAD_WEIGHT / 2.0
    weights = np.array(
        [*others, tool, *[_JOINTS_WEIGHT / joints] * joints, tool, _SHAPELESS_WEIGHT]
    )
    return Bets(
        names=(*list(layout.groups)[: 2 * joints], layout.last_link, SHAPELESS),
        scales=np.array([*[1.0] * joints, *[_USUAL_WEAR] * joints, _LIGHT_TOOL, 1.0]),
        log_weights=np.log(weights / weights.sum()),
        directions=flat,
        null_scale=np.minimum(_NULL_SHARE * tolerances.ravel(), 0.5),
        misfit_scale=np.minimum(_NULL_SHARE * mimicked, 0.5),
        shapeless=WIDTH * (joints + np.arange(joints)) + 2,
        mass_tolerance=max(
            settings.smallest_mass, MASS_SCALE * float(mimicked[WIDTH * (joints - 1)])
        ),
    )


def _mimicked(arm: Arm, noise: Noise, directions: Array) -> Array:
    """How far along each direction the misfit can reach, with the rest of its bet free."""
    effects = np.einsum("sjc,cgw->gsjw", workspace_regressor(arm), directions)
    effects /= noise.misfit[:, None]
    power = np.einsum("gsjw,gsjv->gwv", effects, effects) / effects.shape[1]
    spread = np.linalg.inv(power + np.eye(WIDTH)).diagonal(axis1=1, axis2=2)
    return MISFIT_REACH * np.sqrt(spread).ravel()
