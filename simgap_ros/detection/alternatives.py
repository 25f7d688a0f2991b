"""The changes that the auditor tests for: how large they may be, and how small is too small."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Indices
from simgap_ros.calibration.commissioning.coverage import workspace_regressor
from simgap_ros.detection.evidence import log_sum
from simgap_ros.estimation.causes import (
    FRICTION,
    LEVER,
    LOAD,
    PULL,
    PUSH,
    SMALL,
    WIDTH,
    change_directions,
)
from simgap_ros.estimation.state_space import StateSpace
from simgap_ros.gaussian import posterior_covariance
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.twin.twin import Noise

SHAPELESS = "unknown"
_USUAL_WEAR = 0.4  # N m
# The null's spread, as a share of the smallest change that matters: that change then lies ten
# deviations out, which is the evidence that an alarm takes.
NULL_SHARE = 0.1
_MISFIT_REACH = 2.0  # standard deviations of the misfit that may line up with one direction


@dataclass(frozen=True, eq=False)
class Alternatives:
    """One for each link and joint; then a force, a light tool, and a step of any shape.

    All but the last two have WIDTH directions of their own, in which a usual change is N(0, I).
    """

    names: tuple[str, ...]
    log_weights: Array  # they sum to 1
    scales: Array  # each alternative's size, as a factor on its directions
    groups: Indices  # whose directions each alternative but the last uses
    shapeless: Indices  # the directions that make up the last: each joint's offset
    directions: Array  # (coefficients, WIDTH × (links + joints))
    force: Indices  # the columns of a reading that are the force's directions
    null_scale: Array  # for each direction: the spread of changes too small to matter
    misfit_scale: Array  # likewise, of those that the misfit can mimic in a new work area
    mimicked: Array  # (WIDTH,) kg and kg m: one deviation of the payload that the misfit can mimic


def alternatives_for(space: StateSpace, noise: Noise, settings: Settings) -> Alternatives:
    """The directions D of each step that is looked for, with the sizes of its nulls."""
    arm = space.arm
    layout, joints, directions = arm.layout, arm.joints, change_directions(arm)
    mimicked = _mimicked(arm, noise, directions)
    of_payload, as_force = mimicked[joints - 1], np.full(WIDTH, mimicked[joints - 1, 0])
    mass, torque = settings.smallest_mass, settings.smallest_torque
    tolerances = np.repeat([mass, torque, mass], [joints * WIDTH, joints * WIDTH, WIDTH])
    # An inner link's directions also catch a push. The odds are evened out, so that none is deaf.
    models = *[PUSH] * (joints - 1), LOAD, *[FRICTION] * joints, PULL, LOAD, PULL
    odds = np.array([model.log_prior for model in models]) / 2.0
    pull = space.library.pull.columns
    return Alternatives(
        names=(*list(layout.groups)[: 2 * joints], SHAPELESS, layout.last_link, SHAPELESS),
        log_weights=odds - log_sum(odds),
        scales=np.array([*[1.0] * joints, *[_USUAL_WEAR] * joints, 1.0, SMALL, 1.0]),
        groups=np.array([*range(2 * joints + 1), joints - 1]),
        shapeless=WIDTH * (joints + np.arange(joints)) + 2,
        directions=directions.reshape(layout.size, -1),
        force=space.size + pull[[0, 1, 2, 5]],  # with the moment about the vertical
        null_scale=np.minimum(NULL_SHARE * tolerances, 0.5),
        misfit_scale=np.minimum(NULL_SHARE * _MISFIT_REACH * np.append(mimicked, as_force), 0.5),
        mimicked=of_payload * [1.0, *[LEVER] * 3],
    )


def _mimicked(arm: Arm, noise: Noise, directions: Array) -> Array:
    """(groups, WIDTH): √diag (I + EᵀE)⁻¹, for a group's effects E in units of the misfit.

    That is how far along each direction the misfit reaches, with the rest of its alternative free.
    """
    effects = workspace_regressor(arm) @ directions.reshape(len(directions), -1)
    effects = (effects / noise.misfit[:, None]).reshape(len(effects), arm.joints, -1, WIDTH)
    power = np.einsum("sjgw,sjgv->gwv", effects, effects) / len(effects)
    return np.sqrt(posterior_covariance(power).diagonal(axis1=1, axis2=2))
