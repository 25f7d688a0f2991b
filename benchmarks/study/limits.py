"""The edges: no change, changes that are barely there, a true tie, a poor model, slow noise."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from benchmarks.study.attribution import SETS, coverage_line, covers
from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.folds import paper_folds
from benchmarks.study.paper import paper_sapc
from benchmarks.study.rivals import bayesian
from benchmarks.study.table import Line, tally
from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.baseline import commission
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model import inertia
from simgap_ros.model.arm import Arm
from simgap_ros.settings import Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.study import TOOL, study_coefficients
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

_POINT = np.zeros((3, 3))
_DRIFT = 0.1  # N m, standard deviation of the correlated noise
_DRIFT_TIMES = (0.1, 0.3, 0.5, 1.0, 2.0)  # s, one for each draw of a set
_CAD_ERROR = 0.1


def unchanged(bench: Bench) -> Iterator[Line]:
    ours, papers, bayes = [], [], []
    for label, arm in bench.arms.items():
        for _, runs in bench.draws(arm, arm.nominal, 4, 10, "unchanged", label):
            ours.append(bool(calibrate(Twin.unchanged(arm), rows_of(arm, runs)).twin.support))
            folds = paper_folds(arm, runs)
            papers.append(bool(paper_sapc(folds).support))
            bayes.append(bool(bayesian(folds).support))
    measure = "Changes invented in unchanged runs"
    yield Line(measure, "0 of 80", tally(ours), "0", not any(ours))
    yield Line(f"{measure}: SAPC, the paper's settings", "0 of 80", tally(papers))
    yield Line(f"{measure}: Bayesian support selection", "80–100 %", tally(bayes))


def small(bench: Bench) -> Iterator[Line]:
    light = inertia.parameters(0.02, (0.025, 0.0, 0.06), _POINT)
    found = [
        each.twin.support == (arm.layout.last_link,)
        for label, arm in bench.arms.items()
        for each in _fits(bench, arm, with_tool(arm, arm.nominal, light), 3, "light", label)
    ]
    yield Line(
        "A 20 g tool 25 mm off the axis is found", "always", tally(found), "always", all(found)
    )
    arm, found = bench.arms["FR3"], []
    for joint in range(bench.count(arm.joints)):
        truth = arm.nominal.copy()
        truth[arm.layout.term("coulomb")[joint]] *= 1.1
        fits = _fits(bench, arm, truth, 1, "friction", joint)
        found += [each.twin.support == (f"joint{joint + 1}",) for each in fits]
    measure = "10 % more friction is found, in each FR3 joint"
    yield Line(measure, "always", tally(found), "always", all(found))
    on_axis = inertia.parameters(0.5, (0.0, 0.0, 0.06), _POINT)
    found = [
        is_last_axis_tie(each)
        for label, arm in bench.arms.items()
        for each in _fits(bench, arm, with_tool(arm, arm.nominal, on_axis), 2, "axis", label)
    ]
    yield Line("A point mass on the last axis is a tie", "yes", tally(found), "always", all(found))


def is_last_axis_tie(found: Calibration) -> bool:
    joints, ties = found.twin.arm.joints, [tie.support for tie in found.ties]
    return found.twin.support == (f"link{joints}",) and (f"link{joints - 1}",) in ties


def correlated(bench: Bench) -> Iterator[Line]:
    covered = []
    for label, arm in bench.arms.items():
        rng = bench.rng("drift", label)
        sets = bench.draws(arm, study_coefficients(arm), SETS, len(_DRIFT_TIMES), "main", label)
        for draw, runs in sets:
            drifting = [with_drift(run, _DRIFT, _DRIFT_TIMES[draw], rng) for run in runs]
            found = calibrate(Twin.unchanged(arm), rows_of(arm, drifting))
            covered.append(covers(found.payload.apparent_mass_interval, TOOL[0]))
    yield coverage_line("correlated noise", covered)


def with_drift(run: Samples, spread: float, time: float, rng: np.random.Generator) -> Samples:
    """The run plus stationary first-order noise (N m) with a correlation `time` (s)."""
    kept = np.exp(-(run.time[1] - run.time[0]) / time)
    kicks = spread * rng.standard_normal(run.torque.shape)
    kicks[1:] *= np.sqrt(1.0 - kept**2)
    return replace(run, torque=run.torque + lfilter([1.0], [1.0, -kept], kicks, axis=0))


def cad_error(bench: Bench) -> Iterator[Line]:
    errors, flagged = [], []
    for label, arm in bench.arms.items():
        for index in range(bench.count(4)):
            truth = with_cad_error(arm, bench.rng("cad", label, index))
            bare, loaded = (
                rows_of(arm, bench.noisy(bench.runs(arm, each, *labels), *labels))
                for each, labels in (
                    (truth, ("cad", label, index)),
                    (with_tool(arm, truth, TOOL), ("cad loaded", label, index)),
                )
            )
            baseline = commission(arm, bare, Conditioning(), Settings(), np.zeros(10))
            errors.append(calibrate(Twin.unchanged(arm, baseline), loaded).payload.mass - TOOL[0])
            flagged.append(calibrate(Twin.unchanged(arm), loaded).flagged)
    worst = np.abs(errors).max()
    yield Line(
        f"10 % CAD error on every link, commissioned first, {len(errors)} arms",
        "0.800 kg",
        f"{TOOL[0] + np.median(errors):.4f} kg (worst error {1e3 * worst:.1f} g)",
        "within 3 g",
        worst <= 0.003,
    )
    yield Line("The same without a baseline is flagged", "", tally(flagged))


def with_cad_error(arm: Arm, rng: np.random.Generator) -> Array:
    """Every link's mass and inertia 10 % too high or too low."""
    truth = arm.nominal.copy()
    truth[arm.layout.links] *= np.repeat(1.0 + _CAD_ERROR * rng.choice([-1, 1], arm.joints), 10)
    return truth


def _fits(bench: Bench, arm: Arm, truth: Array, sets: int, *labels: object) -> list[Calibration]:
    draws = bench.draws(arm, truth, sets, 3, *labels)
    return [calibrate(Twin.unchanged(arm), rows_of(arm, runs)) for _, runs in draws]
