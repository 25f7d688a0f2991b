"""Notice that the whole arm is off by one factor, which would make every mass wrong by as much.

The links' errors can mimic such a factor, but only by all being large and alike. So their size is
left open, and the evidence decides. Torques alone cannot say whether the sensors or the model's
masses are to blame; a tool of known mass can.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.errors import SignalError
from simgap_ros.gaussian import log_evidence, posterior, root_of
from simgap_ros.model.arm import Arm
from simgap_ros.twin.priors import (
    UNIFORM_DEVIATION,
    Z_95,
    model_covariance,
    on_last_link,
    unknown_tool_covariance,
)

_LINK_ERRORS = np.geomspace(0.03, 3.0, 5)  # of their usual size
_SMALL_ERRORS = _LINK_ERRORS[:3]  # with which a factor explains the arm
_ANY_FACTOR = 0.3  # standard deviation
_EVIDENCE = 2.0  # nats
_LIGHT_MODEL = 1.22  # makers' models lack cables and covers: they are rough, and up to this light
_SETTLED = 0.03  # the standard deviation within which a mounted tool has shown the sensors' gain
_FURTHEST = 1.4  # beyond this factor an interval that carries it is of no use
_UNITS = {"lbf ft": 0.73756}  # per N m; the diagnosis of the signals refuses those further off
_HOW_TO_SETTLE = (
    "A tool of known mass tells which: simgap commission --reference LOG KG, with a log of that "
    "tool on the flange."
)


@dataclass(frozen=True)
class Scale:
    """The torques read `gain` times the truth, and the true scale is known to within `doubt`."""

    gain: float = 1.0
    doubt: float = 0.0  # a share of each mass
    notes: tuple[str, ...] = ()

    @classmethod
    def settled(cls, gain: float, doubt: float) -> Scale:
        note = (
            f"By the tool of known mass, the torques read {gain:.3f} ± {gain * doubt:.3f} times "
            "the truth. They are corrected for that."
        )
        return cls(gain, doubt, (note,))


def find_scale(
    arm: Arm, base: Array, tool: Array, products: Array, accuracy: float, settle: bool
) -> Scale:
    """A factor too far off raises `SignalError`, unless the mounted tool may `settle` it.

    `products` is [Y y]ᵀ[Y y] with unit noise, for the residual y of the coefficients `base`.
    `tool` is the covariance, in all coefficients, of what `base` has on the flange.
    """
    gram, moment = products[:-1, :-1], products[:-1, -1]
    is_link = np.arange(arm.layout.size) < arm.layout.links.stop
    usual = model_covariance(arm)
    links = root_of(usual * is_link)
    # A tool that nobody declared must neither pass for a factor nor hide one.
    tools = tool, tool + on_last_link(arm, unknown_tool_covariance())
    rests = [root_of(usual * ~is_link + each) for each in tools]
    sensors, masses = base * is_link, arm.nominal * is_link

    def best(sizes: Array, *factors: Array) -> tuple[float, float, Array]:
        """The evidence, the size of the links' errors and the prior's root."""
        tried = [(s, np.column_stack([*factors, s * links, r])) for s in sizes for r in rests]
        scored = [(log_evidence(r.T @ gram @ r, moment @ r), s, r) for s, r in tried]
        return max(scored, key=lambda each: each[0])

    evidence, size, root = best(_SMALL_ERRORS, _ANY_FACTOR * sensors, _ANY_FACTOR * masses)
    mean, covariance = posterior(root.T @ gram @ root, moment @ root)
    factor = 1.0 + _ANY_FACTOR * float(mean[:2].sum())
    lead = evidence - best(_LINK_ERRORS, UNIFORM_DEVIATION * accuracy * sensors)[0]
    ordinary = size == _SMALL_ERRORS[-1] and 1.0 < factor < _LIGHT_MODEL
    if lead < _EVIDENCE * (2.0 if ordinary else 1.0) or abs(factor - 1.0) <= accuracy:
        return Scale()
    gain, spread = 1.0 + _ANY_FACTOR * float(mean[0]), _ANY_FACTOR * covariance[0, 0] ** 0.5
    if settle and spread < _SETTLED:
        return Scale.settled(gain, Z_95 * spread / gain)
    units = [unit for unit, size in _UNITS.items() if abs(factor / size - 1.0) < _SETTLED]
    cause = f"All the torques are {factor:.2f} times the model's, " + (
        f"as if they were in {units[0]}." if units else "by a gain, a unit or the model's masses."
    )
    if units or not 1.0 / _FURTHEST < factor < _FURTHEST:
        raise SignalError(cause, f"Give them in N m, or correct the model. {_HOW_TO_SETTLE}")
    doubt = abs(1.0 - 1.0 / factor) + Z_95 * _ANY_FACTOR * covariance[:2, :2].sum() ** 0.5
    note = f"{cause} Every mass's interval allows for {100 * doubt:.0f} %. {_HOW_TO_SETTLE}"
    return Scale(doubt=float(doubt), notes=(note,))
