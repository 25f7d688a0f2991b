"""The changes that the auditor bets on: how large they may be, and how small is too small."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.estimation.causes import (
    LEVER,
    MASS_SCALE,
    TORQUE_SCALE,
    USUAL_WEAR,
    WIDTH,
    change_directions,
)
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Noise

SHAPELESS = "unknown"
# Most changes are tools, and friction changes far more often than a link does.
_PAYLOAD_WEIGHT, _JOINTS_WEIGHT, _LINKS_WEIGHT, _SHAPELESS_WEIGHT = 0.5, 0.42, 0.04, 0.04
_LIGHT_TOOL = 0.15  # of the usual scale: a narrower bet wins sooner on a small change
# The null's spread, as a share of the smallest change that matters: that change then lies ten
# deviations out, which is the evidence that an alarm takes.
_NULL_SHARE = 0.1
MISFIT_REACH = 2.0  # standard deviations of the misfit that may line up with one direction


@dataclass(frozen=True, eq=False)
class ChangeHypotheses:
    """One bet for each link and joint, one on a light tool, and one on a step of any shape."""

    names: tuple[str, ...]
    log_weights: Array  # they sum to 1
    scales: Array  # each bet's size, as a factor on its directions
    directions: Array  # (coefficients, WIDTH × groups): a typical change is N(0, I) along these
    null_scale: Array  # for each direction: the spread of changes too small to matter
    misfit_scale: Array  # likewise, of those that the misfit can mimic in a new work area
    shapeless: Indices  # the directions that make up the last bet
    mimicked: Array  # (WIDTH,) kg and kg m: one deviation of the payload that the misfit can mimic

    def columns(self, bet: int) -> Indices:
        if self.names[bet] == SHAPELESS:
            return self.shapeless
        group = self.names.index(self.names[bet])
        return np.arange(WIDTH * group, WIDTH * (group + 1))


def change_hypotheses(arm: Arm, noise: Noise, settings: Settings) -> ChangeHypotheses:
    layout, joints = arm.layout, arm.joints
    directions, payload_units = change_directions(arm), MASS_SCALE * np.array([1.0, *[LEVER] * 3])
    smallest = [settings.smallest_mass / MASS_SCALE, settings.smallest_torque / TORQUE_SCALE]
    tolerances = np.repeat(smallest, joints * WIDTH)
    flat = directions.reshape(layout.size, -1)
    mimicked = _mimicked(arm, noise, directions)
    others = [_LINKS_WEIGHT / max(joints - 1, 1)] * (joints - 1)
    tool = _PAYLOAD_WEIGHT / 2.0
    weights = np.array(
        [*others, tool, *[_JOINTS_WEIGHT / joints] * joints, tool, _SHAPELESS_WEIGHT]
    )
    return ChangeHypotheses(
        names=(*list(layout.groups)[: 2 * joints], layout.last_link, SHAPELESS),
        scales=np.array([*[1.0] * joints, *[USUAL_WEAR] * joints, _LIGHT_TOOL, 1.0]),
        log_weights=np.log(weights / weights.sum()),
        directions=flat,
        null_scale=np.minimum(_NULL_SHARE * tolerances, 0.5),
        misfit_scale=np.minimum(_NULL_SHARE * mimicked, 0.5),
        shapeless=WIDTH * (joints + np.arange(joints)) + 2,
        mimicked=mimicked.reshape(-1, WIDTH)[joints - 1] * payload_units / MISFIT_REACH,
    )


def _mimicked(arm: Arm, noise: Noise, directions: Array) -> Array:
    """How far along each direction the misfit can reach, with the rest of its bet free."""
    effects = np.einsum("sjc,cgw->gsjw", workspace_regressor(arm), directions)
    effects /= noise.misfit[:, None]
    power = np.einsum("gsjw,gsjv->gwv", effects, effects) / effects.shape[1]
    spread = np.linalg.inv(power + np.eye(WIDTH)).diagonal(axis1=1, axis2=2)
    return MISFIT_REACH * np.sqrt(spread).ravel()
