"""What one recording says of the joints and of the empty flange, for any given links.

The links are the same in every recording, so they are fitted on all at once, afterwards.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simgap_ros.arrays import Array, Mask
from simgap_ros.calibration.sapc.equations import DELAY_SPREAD, PERIOD, equations_of
from simgap_ros.calibration.sapc.whitening import learn_noise, whiten
from simgap_ros.errors import SignalError
from simgap_ros.gaussian import gram_of, posterior_covariance
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.signals.builder import RowBuilder
from simgap_ros.signals.diagnosis import diagnose
from simgap_ros.signals.rows import join_rows
from simgap_ros.signals.samples import Samples, join_samples
from simgap_ros.trend.loads import (
    find_spans,
    held_friction,
    load_columns,
    load_of,
    solve,
    without_load,
)
from simgap_ros.twin.priors import model_covariance
from simgap_ros.twin.twin import Twin

_STRETCH, _MOST_STRETCHES = 30.0, 6  # s; three minutes say all that one day's noise lets them
_MOVED = 0.05  # rad that some joint covers in a stretch of motion
_LEAST_MOTION = 2.0  # s in a recording
_SLIDING = 0.1  # stillness below which a joint shows its friction
_FREE = 10.0  # times the usual prior spread, so that no reading is pulled towards the twin
_SAME_MASS = 0.05  # kg; a lighter part passes for the empty flange
_EMPTY_SHARE = 0.4  # of the commonest load's time in motion, for a lighter one to be no mere push


@dataclass(frozen=True, eq=False)
class Recording:
    """With the links at the twin's + R u, the figures y are N(mean + by_links · u, covariance).

    y is each joint's `JOINT_TERMS`, and then the mass on the empty flange. R is `link_root`.
    """

    mean: Array  # (5 joints + 1,)
    by_links: Array  # (5 joints + 1, 10 joints)
    covariance: Array
    sliding: Array  # (joints,) s for which each joint slid
    speed: Array  # (joints,) rad/s, its mean speed then
    residual: Array  # (joints,) N m RMS
    duration: float  # s of the log
    warnings: tuple[str, ...]


def link_root(twin: Twin) -> Array:
    """R, (columns, 10 joints): R Rᵀ is the links' covariance, in the baseline or the model."""
    links, baseline = twin.arm.layout.links, twin.baseline
    covariance = model_covariance(twin.arm) if baseline is None else baseline.covariance
    values, axes = np.linalg.eigh(covariance[links, links])
    root = np.zeros((twin.arm.layout.size + 1, links.stop))
    root[links] = axes * np.sqrt(np.maximum(values, 0.0))
    return root


def read_recording(log: Log, twin: Twin) -> tuple[Recording, Array]:
    """The recording, and its Gram matrix [A b]ᵀ[A b] on the links' unknowns u."""
    arm, layout = twin.arm, twin.arm.layout
    stretches, duration = _thinned(log, arm)
    if not stretches:
        raise _too_little_motion()
    busiest = max(stretches, key=lambda each: len(each) * float(each.position.std(axis=0).sum()))
    diagnosis = diagnose(arm, busiest, twin.baseline.conditioning if twin.baseline else None)
    builder = RowBuilder(arm, diagnosis.conditioning)
    rows = join_rows([builder.push(stretch) for stretch in stretches])
    equations = equations_of(rows, twin.coefficients)
    moving = equations.stillness.min(axis=1, initial=1.0) < _SLIDING
    if moving.sum() * PERIOD < _LEAST_MOTION:
        raise _too_little_motion()
    shared, own, load = link_root(twin), _own_root(arm), load_columns(arm)
    root = np.hstack([shared, own])
    spans = find_spans(twin, equations, root)
    kept = np.zeros(len(equations), bool)
    for span in spans.slices:
        kept[span] = True
    if (kept & moving).sum() * PERIOD < _LEAST_MOTION:
        raise _too_little_motion()
    stiction = held_friction(twin, spans.solution)
    noise = learn_noise(equations[kept], spans.residual[kept], stiction, None)
    grams = [
        gram_of(whiten(equations[at], spans.residual[at], noise, equations[:0], spans.residual[:0]))
        for at in spans.slices
    ]
    solution = solve(grams, load, root)
    times = np.array([moving[span].sum() for span in spans.slices])
    empty = _empty_flange(arm, grams, solution, times)
    gram = np.sum([g if e else without_load(g, load) for g, e in zip(grams, empty, strict=True)], 0)
    mean, by_links, covariance, links = _given_links(twin, gram, shared, own)
    slid = (equations.stillness < _SLIDING) & kept[:, None]
    speed = np.abs(equations.design[:, np.arange(arm.joints), layout.term("viscous")])
    return Recording(
        mean,
        by_links,
        covariance,
        sliding=slid.sum(axis=0) * PERIOD,
        speed=(speed * slid).sum(axis=0) / np.maximum(slid.sum(axis=0), 1),
        residual=_rms(spans.residual, slid | (kept[:, None] & ~slid.any(axis=0))),
        duration=duration,
        warnings=log.warnings,
    ), links


def _thinned(log: Log, arm: Arm) -> tuple[list[Samples], float]:
    """Stretches of motion, spread evenly over the log, and its length in s."""
    kept: list[Samples] = []
    stride, seen, end = 1, 0, 0.0
    for batches in _stretches(log, arm):
        end = float(batches[-1].time[-1])
        if np.ptp(np.vstack([batch.position[::10] for batch in batches]), axis=0).max() < _MOVED:
            continue
        if seen % stride == 0:
            kept.append(join_samples(batches))
        seen += 1
        if len(kept) > _MOST_STRETCHES:
            kept, stride = kept[::2], 2 * stride
    return kept, end - log.options.window[0]


def _stretches(log: Log, arm: Arm) -> Iterator[list[Samples]]:
    held: list[Samples] = []
    for samples in log.samples(arm):
        while len(samples):
            end = (held or [samples])[0].time[0] + _STRETCH
            cut = int(np.searchsorted(samples.time, end))
            held, samples = [*held, samples[:cut]] if cut else held, samples[cut:]
            if len(samples):
                yield held
                held = []
    if held:
        yield held


def _own_root(arm: Arm) -> Array:
    """Like `link_root`, for what is each recording's own: the drives, a delay, and the load."""
    drives = np.sqrt(np.diag(model_covariance(arm)))
    spread = np.diag(np.append(_FREE * drives, DELAY_SPREAD))[:, arm.layout.links.stop :]
    return np.hstack([spread, _FREE**2 * load_columns(arm)])


def _empty_flange(arm: Arm, grams: list[Array], solution: Array, times: Array) -> Mask:
    """The spans of the lightest load under which the arm spent much of its motion."""
    mass, load = arm.layout.link(-1).start, load_columns(arm)
    loads = [load_of(gram, load, solution) for gram in grams]
    masses, variances = np.array([(mean[mass], spread[mass, mass]) for mean, spread in loads]).T
    alike = (masses[:, None] - masses) ** 2 < _SAME_MASS**2 + 4.0 * variances
    support = alike @ (times / (variances + _SAME_MASS**2))
    lightest = alike[np.where(support >= _EMPTY_SHARE * support.max(), masses, np.inf).argmin()]
    level = np.average(masses[lightest], weights=1.0 / variances[lightest])
    distance = (masses - level) ** 2 / (_SAME_MASS**2 + 4.0 * variances)
    return np.asarray(distance <= max(1.0, distance.min()))


def _given_links(twin: Twin, gram: Array, shared: Array, own: Array) -> tuple[Array, ...]:
    """`Recording`'s mean, by_links and covariance, and the Gram matrix on u (Schur complement)."""
    layout = twin.arm.layout
    outer = np.zeros((len(gram), shared.shape[1] + 1))
    outer[:-1, :-1], outer[-1, -1] = shared, 1.0
    cross = own.T @ gram[:-1] @ outer
    covariance = posterior_covariance(own.T @ gram[:-1, :-1] @ own)
    terms = np.arange(layout.links.stop, layout.armature.start)
    figures = own[[*terms, layout.link(-1).start]]
    gain = figures @ covariance @ cross
    mean = np.append(twin.coefficients[terms], twin.flange_load[0]) + gain[:, -1]
    links = outer.T @ gram @ outer - cross.T @ covariance @ cross
    return mean, -gain[:, :-1], figures @ covariance @ figures.T, links


def _rms(residual: Array, counted: Mask) -> Array:
    return np.sqrt((residual**2 * counted).sum(axis=0) / counted.sum(axis=0))


def _too_little_motion() -> SignalError:
    return SignalError(
        f"It holds under {_LEAST_MOTION:g} s of free motion, so it shows no friction.",
        "Record the arm at work.",
    )
