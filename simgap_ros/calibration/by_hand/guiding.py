"""Tell motion in a person's hand from the arm's own.

Friction only takes energy, and errors of weight give back what they take. So a residual that keeps
helping the motion, as a negative friction would, is the work of a hand.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.gaussian import gram_of, posterior, root_of
from simgap_ros.model.arm import Arm
from simgap_ros.model.regressor import friction_terms, regressor
from simgap_ros.signals.rows import ROW_PERIOD, Rows
from simgap_ros.twin.priors import model_covariance, on_last_link, unknown_tool_covariance
from simgap_ros.twin.twin import ENOUGH_MOTION

_WINDOW = 40  # rows of motion that are judged together
_FEWEST = 10  # rows of motion that can be judged at all
_HELP = 0.1  # N m on each moving joint; a hand that leads an arm gives from 0.3 to over 1
_SURE = 3.0  # standard deviations
_CORRELATED = 10.0  # residuals that are worth one independent one
_FRICTION = 2.0  # N m, and N m s/rad: the prior's size
_BY_HAND = 1.0 / 3.0  # of the motion; with more in a hand, no short move is trusted


def free_of_hands(arm: Arm, rows: Rows) -> tuple[Mask, bool]:
    """The rows in which no hand leads the arm, and whether it is mostly guided.

    Of a guided arm, only long moves without any help count as free, and no rest does.
    """
    led = _led(arm, rows)
    if led.sum() <= _BY_HAND * rows.moving.sum():
        return ~led, False
    move = np.cumsum(~rows.moving)
    seconds = ROW_PERIOD * np.bincount(move, rows.moving)
    free = (seconds >= ENOUGH_MOTION) & (np.bincount(move, led) == 0)
    return free[move] & rows.moving, True


def _led(arm: Arm, rows: Rows) -> Mask:
    """In each window: residual = a·sign(q̇) + k·inertial torque + m·weight of 1 kg. Is a < 0?"""
    led, moving = np.zeros(len(rows), bool), np.flatnonzero(rows.moving)
    if len(moving) < _FEWEST:
        return led
    still = np.zeros_like(rows.position)
    static = replace(rows, regressor=regressor(arm, rows.position, still, still))
    links = np.where(np.arange(arm.layout.size) < arm.layout.links.stop, arm.nominal, 0.0)
    inertial = static.residual(links) - rows.residual(links)
    direction = friction_terms(rows.velocity)[0]
    weight = static.regressor[..., arm.layout.link(-1)] @ arm.flange_to_link[:, 0]
    residual = _less_weight(arm, static, rows.residual(links), inertial, direction)
    for window in np.array_split(moving, max(len(moving) // _WINDOW, 1)):
        products = gram_of(np.dstack([x[window] for x in (direction, inertial, weight, residual)]))
        fitted, covariance = posterior(products[:3, :3], products[:3, 3])
        left = max(products[3, 3] - fitted @ products[:3, 3], 0.0) / residual[window].size
        led[window] = fitted[0] < -max(
            _HELP, _SURE * np.sqrt(_CORRELATED * left * covariance[0, 0])
        )
    return led


def _less_weight(
    arm: Arm, static: Rows, residual: Array, inertial: Array, direction: Array
) -> Array:
    """The residual without the model's errors of weight and the offsets, fitted beside friction."""
    prior = model_covariance(arm) + on_last_link(arm, unknown_tool_covariance())
    weight = static.regressor @ root_of(prior)
    by_joint = [_FRICTION * x[..., None] * np.eye(arm.joints) for x in (direction, static.velocity)]
    products = gram_of(np.dstack([weight, inertial, *by_joint, residual])[::2])
    fitted = posterior(products[:-1, :-1], products[:-1, -1]).mean
    return residual - weight @ fitted[: weight.shape[2]]
