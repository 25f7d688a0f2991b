"""Tell which arm and tool an episode has, and where its flange is empty."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.datasets.equations import Equations
from simgap_ros.datasets.fit import Fit, Load, Prior, fit_loads, fit_parts, is_load, thinned
from simgap_ros.datasets.noise import FrameNoise, rough_figures
from simgap_ros.datasets.setups import Evidence, Setups, is_same_mass
from simgap_ros.datasets.unknowns import Unknowns
from simgap_ros.errors import SignalError
from simgap_ros.estimation.causes import LOAD_ROOT
from simgap_ros.gaussian import Gaussian, posterior_covariance
from simgap_ros.signals.probe import torque_scales
from simgap_ros.trend.loads import without_load

_LEAST_GAIN = 0.3  # of the model's torques; a press can leave so little, but not for long
_LOADED = 0.08  # of a joint's torque scale, from which the lack of gravity shows
_ALIKE = 2.5  # standard deviations
_MEASURED = "Check that they are measured, in N m."


class Match(NamedTuple):
    fit: Fit
    arm: int | None  # None for one that no other episode has shown
    tool: int | None = None  # of that arm, likewise
    tool_mass: float = 0.0  # kg more than the baseline's, or than the arm's usual one
    roughness: float = 1.0  # its noisiest joint's noise, over a sound one's


def evidence_of(setups: Setups, equations: Equations) -> Evidence:
    fit = _by_itself(setups, _first_fit(setups, equations))
    empty = [load.at for load in fit.loads if not is_load(load)]
    return Evidence(fit.gram([]), fit.gram(empty), fit.noise.figures)


def match(setups: Setups, equations: Equations) -> Match:
    first = _first_fit(setups, equations)
    gram = first.gram([])
    number = setups.likeliest([arm.tools[0] for arm in setups.arms], without_load(gram, setups.own))
    if number is None:
        return Match(_by_itself(setups, first), None)
    arm, weigh = setups.arms[number], _scale(first, setups.any_tool)
    usual = arm.tools[0]
    seen = usual.widened(setups.own).given(gram)
    loads = replace(first, unknowns=Gaussian(seen.mean, seen.root @ seen.root.T)).loads
    masses = [float(weigh @ (tool.mean - usual.mean)) for tool in arm.tools]
    tool, bare = _tool(loads, masses, float(np.linalg.norm(weigh @ seen.root)))
    unknowns = usual.widened(setups.any_tool)
    if tool is not None:
        unknowns = arm.tools[tool].widened(setups.tool_within(arm.scatter[tool]))
    prior = _prior(setups, unknowns)._replace(floor=arm.noise)
    fit = fit_parts(first, _alike(loads, bare), prior)
    change = (fit.unknowns.mean if tool is None else unknowns.mean) - usual.mean
    if setups.twin.baseline is not None:
        change += usual.mean - np.pad(
            setups.twin.coefficients, (0, len(change) - len(setups.twin.coefficients))
        )
    sound = FrameNoise(fit.equations, arm.noise + prior.rough).own
    roughness = np.sqrt(np.median(fit.noise.own / sound, axis=0).max())
    return Match(fit, number, tool, float(weigh @ change), float(roughness))


def _first_fit(setups: Setups, equations: Equations) -> Fit:
    equations, scales = thinned(equations), torque_scales(setups.twin.arm)
    model = equations.design @ setups.any_arm.mean
    gain = np.sum(model * equations.torque, axis=1) / np.sum(model**2, axis=1)
    if np.median(gain) < _LEAST_GAIN and np.any(np.abs(model).mean(axis=0) > _LOADED * scales):
        raise SignalError("Its torques lack the arm's weight, or have the other sign.", _MEASURED)
    fit = fit_loads(equations, _prior(setups, setups.any_arm))
    if not fit.loads:
        raise SignalError("Its torques fit no arm like the model in free motion.", _MEASURED)
    return fit


def _by_itself(setups: Setups, first: Fit) -> Fit:
    prior = _prior(setups, setups.any_arm.widened(setups.any_tool))
    return fit_parts(first, _alike(first.loads, _bare(first.loads)), prior)


def _prior(setups: Setups, unknowns: Unknowns) -> Prior:
    return Prior(*unknowns.widened(setups.own), setups.floor, rough_figures(setups.twin.arm))


def _scale(fit: Fit, any_tool: Array) -> Array:
    """w, such that w · Δx is the mass on the flange that weighs as the change Δx does."""
    cross = any_tool.T @ fit.gram(fit.trusted())[:-1, :-1]
    return LOAD_ROOT[0] @ posterior_covariance(cross @ any_tool) @ cross


def _tool(loads: list[Load], masses: list[float], doubt: float) -> tuple[int | None, Load]:
    """The lightest known tool that is carried by itself, and a span with nothing else."""
    for tool in np.argsort(masses):
        for load in sorted(_carried(loads), key=lambda load: load.mass):
            if is_same_mass(load.mass - masses[tool], np.hypot(doubt, load.spread)):
                return int(tool), load
    return None, _bare(loads)


def _carried(loads: list[Load]) -> list[Load]:
    """Each as the best-weighed load that it may be, since a vague one would pass for any tool."""
    carried = [load for load in loads if load.lifted] or loads[:1]
    return [
        min((x for x in carried if _is_alike(x, load)), key=lambda x: x.spread) for load in carried
    ]


def _bare(loads: list[Load]) -> Load:
    """An episode begins or ends with an empty flange, as a rule."""
    return min(_carried(loads)[0], _carried(loads)[-1], key=lambda load: load.mass)


def _alike(loads: list[Load], bare: Load) -> list[slice]:
    """A light part is sooner taken for one than not: the second fit may still find it empty."""
    return [load.at for load in loads if _is_alike(load, bare)]


def _is_alike(one: Load, other: Load) -> bool:
    return bool(abs(one.mass - other.mass) < _ALIKE * np.hypot(one.spread, other.spread))
