"""Which known load a weighed one is, if any."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.gaussian import SURE, Gaussian, log_density
from simgap_ros.model import inertia
from simgap_ros.settings import Settings
from simgap_ros.tracking.scores import DECISIVE
from simgap_ros.twin.cones import lifted
from simgap_ros.twin.hose import UNSEEN_LIFT, Lift
from simgap_ros.twin.priors import (
    accuracy_covariance,
    given_tool_covariance,
    unknown_tool_covariance,
)
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.tool import BARE, COMMISSIONED, Tool
from simgap_ros.twin.twin import Twin

_STEP_ERROR = 0.3  # of the sensors' accuracy; a tool is told from its neighbours on one arm


@dataclass(frozen=True, eq=False)
class Match:
    tool: Tool
    payload: Gaussian  # in the flange frame: the tool's figures, updated by the rows
    evidence: float  # the log Bayes factor over a load that nobody knows
    alike: tuple[str, ...] = ()  # other tools that fit as well


def known_loads(twin: Twin, tools: Sequence[Tool]) -> list[Tool]:
    """The library, the bare flange, and what the flange carried at commissioning."""
    loads = [Tool(BARE, np.zeros(10))]
    usual = twin.flange_load - twin.payload
    distinct = [
        tool for tool in tools if not usual.any() or not np.allclose(tool.parameters, usual)
    ]
    if usual.any():
        loads.append(Tool(COMMISSIONED, usual))
    return [*loads, *distinct]


def as_payload(twin: Twin, tool: Tool) -> Gaussian:
    """The tool taken at its word, with how far it varies from grasp to grasp."""
    usual = twin.flange_load - twin.payload
    if np.allclose(tool.parameters, usual, atol=1e-12):
        return Gaussian(np.zeros(10), np.zeros((10, 10)))
    covariance = given_tool_covariance(tool.parameters) + given_tool_covariance(usual)
    measured = 0.0 if tool.covariance is None else tool.covariance
    return Gaussian(tool.parameters - usual, covariance + measured)


def recognise(
    twin: Twin, weighed: Gaussian, tools: Sequence[Tool], settings: Settings
) -> Match | None:
    """The tool with the greatest N(payload − its own; S + its tolerance), over mass and moments.

    It must agree in mass, and beat both a load that nobody knows and the twin's own.
    """
    step = weighed.mean - twin.payload
    noise = weighed.covariance + accuracy_covariance(step, _STEP_ERROR * settings.sensor_accuracy)
    payloads = [as_payload(twin, tool) for tool in tools]
    rivals = [Gaussian(twin.payload, each * unknown_tool_covariance()) for each in (0.0, 1.0)]
    misses = np.array([each.mean - weighed.mean for each in (*payloads, *rivals)])
    spreads = np.array([each.covariance + noise for each in (*payloads, *rivals)])
    scores = log_density(misses[:, :4], spreads[:, :4, :4])
    scores[-2] += DECISIVE
    best = int(scores.argmax())
    if best >= len(tools) or abs(misses[best, 0]) > SURE * np.sqrt(spreads[best, 0, 0]):
        return None
    mean, tolerance = payloads[best]
    gain = np.linalg.solve(spreads[best], tolerance).T
    covariance = tolerance - gain @ tolerance
    # A similar part would pass too, so the interval is no narrower than the rows alone allow.
    covariance[0, 0] += weighed.covariance[0, 0] * mean.any()
    close = scores[: len(tools)] > scores[best] - DECISIVE
    alike = tuple(tools[index].name for index in np.flatnonzero(close).tolist() if index != best)
    return Match(
        tools[best],
        Gaussian(mean - gain @ misses[best], covariance),
        float(scores[best] - scores[-1]),
        alike,
    )


def with_payload(
    adopted: Calibration,
    payload: Gaussian,
    settings: Settings,
    lift: Lift = UNSEEN_LIFT,
    **fields: Any,
) -> Calibration:
    """The adopted twin with another payload, given in the flange frame. It stays a valid body."""
    twin, layout = adopted.twin, adopted.twin.arm.layout
    last, change, covariance = layout.link(-1), twin.change.copy(), adopted.covariance.copy()
    mean, block = payload.mapped(twin.arm.flange_to_link)
    change[last] = _valid_change(twin.commissioned[last], mean)
    covariance[last] = covariance[:, last] = 0.0
    covariance[last, last] = block
    calibration = summarise(twin.with_change(change), covariance, settings, lift=lift)
    return replace(calibration, selected=(layout.last_link,), **fields)


def _valid_change(link: Array, change: Array) -> Array:
    """A short motion hardly shows the tensor, so that gives way and the mass stays."""
    body = link + change
    if inertia.is_valid(body):
        return change
    return lifted(inertia.with_possible_tensor(body) if body[0] > 0.0 else body, 1e-7) - link
