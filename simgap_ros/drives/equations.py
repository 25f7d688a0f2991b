"""The terms of the closed loop's equation, all smoothed by one Gaussian window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d

from simgap_ros.arrays import Array, Indices
from simgap_ros.drives.servo import Structure
from simgap_ros.drives.stretches import resampled, targets
from simgap_ros.model.arm import Arm
from simgap_ros.model.kinematics import kinematics
from simgap_ros.model.regressor import regressor
from simgap_ros.signals.samples import Samples

PERIOD = 0.02  # s between equations
_GRID = 0.002  # s, on which the samples are laid
_COARSE = 5  # grid steps; the window leaves nothing that would alias at this spacing
_WINDOW = 0.015  # s, its standard deviation: about 9 Hz
_SPEED_WINDOW = 0.005  # s, for the speed that decides the friction's sign
_STICKING = 0.03  # rad/s, below which friction is undefined
_LEAD_IN, _LEAD_OUT = 0.12, 0.06  # s at a stretch's ends, which depend on what was not logged
_PLAIN = Structure()
_BRIDGE, _HOLD = 0.3, 0.7  # s between stretches, for a lag to forget the one before


class Timeline:
    """Stretches end to end, so that one Fourier transform smooths, delays and differentiates."""

    def __init__(self, stretches: Sequence[Samples]) -> None:
        self.times = [np.arange(each.time[0], each.time[-1], _GRID) for each in stretches]
        stride, gap = round(PERIOD / _GRID), round((_BRIDGE + _HOLD) / _GRID)
        sizes = [-(-(len(time) + gap) // stride) * stride for time in self.times]
        self._starts = np.cumsum([0, *sizes])
        self._count = next_fast_len(int(self._starts[-1]) // _COARSE, real=True)
        self._starts[-1] = self._count * _COARSE
        inner = [
            np.arange(round(_LEAD_IN / _GRID), len(time) - round(_LEAD_OUT / _GRID), stride)
            for time in self.times
        ]
        self.rows: Indices = np.concatenate(
            [at + start for at, start in zip(inner, self._starts, strict=False)]
        )
        self.s = 2j * np.pi * np.fft.rfftfreq(self._count, _COARSE * _GRID)[:, None]

    def joined(self, parts: Sequence[Array]) -> Array:
        """Each stretch's values, then a smooth way to the next one's first, which is held."""
        pieces = []
        for index, part in enumerate(parts):
            gap = self._starts[index + 1] - self._starts[index] - len(part)
            share = np.minimum(np.arange(1, gap + 1) * _GRID / _BRIDGE, 1.0)[:, None]
            way = parts[(index + 1) % len(parts)][0] - part[-1]
            pieces += [part, part[-1] + way * np.sin(0.5 * np.pi * share) ** 4]
        return np.concatenate(pieces)

    def spectrum(self, joined: Array) -> Array:
        window = np.exp(0.5 * (_WINDOW * self.s) ** 2)
        return np.asarray(rfft(joined, axis=0)[: len(self.s)] * window / _COARSE)

    def values(self, spectrum: Array) -> Array:
        """(..., equations, joints)."""
        return np.asarray(irfft(spectrum, self._count, axis=-2)[..., self.rows // _COARSE, :])

    def smoothed(self, joined: Array) -> Array:
        return self.values(self.spectrum(joined))


@dataclass(frozen=True, eq=False)
class Equations:
    """Arrays of shape (equations, joints), in SI units."""

    timeline: Timeline
    period: float  # s between the log's samples
    stepped: bool  # many samples repeat the target before
    target_spectrum: Array
    position: Array
    velocity: Array
    acceleration: Array
    sliding: Array  # the sign of the velocity
    stillness: Array  # the share of the window in which friction is undefined
    motion: Array  # (equations, joints, link coefficients): the regressor without gravity
    gravity: Array  # the rest of it
    jacobian: Array  # (equations, 6, joints), of the flange
    weight: Array  # N m that hold each kg at the flange
    unmodelled: Array  # N m that link-side sensors read beyond the twin
    command: Array | None  # N m, as logged

    def target(self, delay: float = 0.0, lag: float = 0.0, structure: Structure = _PLAIN) -> Array:
        """u, u̇ and ü, and the first two's derivatives by the lag: u = e^(−s·delay)/(1 + s·lag/k)ᵏ.

        Held targets come half a period later; a log cannot show the ripple of its own rate.
        """
        s, order = self.timeline.s, 1 + structure.double_lag
        delay += 0.5 * self.period * structure.held
        lagged = 1.0 / (1.0 + s * lag / order)
        spectrum = self.target_spectrum * (np.exp(-s * delay) * lagged**order)
        factors = np.array([np.ones_like(s), s, s * s, -s * lagged, -s * s * lagged])
        return self.timeline.values(spectrum * factors)


def equations_of(arm: Arm, coefficients: Array, stretches: Sequence[Samples]) -> Equations:
    line = Timeline(stretches)
    pairs = list(zip(stretches, line.times, strict=True))

    def on_grid(field: str) -> Array:
        return line.joined([resampled(each, getattr(each, field), at) for each, at in pairs])

    fine = on_grid("position")
    q, v, a = line.values(line.spectrum(fine) * np.array([line.s**order for order in range(3)]))
    speed = gaussian_filter1d(np.gradient(fine, _GRID, axis=0), _SPEED_WINDOW / _GRID, axis=0)
    links, still = arm.layout.links, np.zeros_like(v)
    gravity = regressor(arm, q, still, still)[..., links]
    whole = regressor(arm, q, v, a)
    unmodelled = line.smoothed(on_grid("torque")) - whole @ coefficients
    jacobian = kinematics(arm, q).jacobian
    repeated = [~np.diff(targets(each), axis=0).any(axis=1) for each in stretches]
    commanded = all(each.commanded_torque is not None for each in stretches)
    return Equations(
        line,
        float(np.median(np.concatenate([np.diff(each.time) for each in stretches]))),
        bool(np.mean(np.concatenate(repeated)) > 0.4),
        line.spectrum(on_grid("commanded_position")),
        q,
        v,
        a,
        line.smoothed(np.tanh(3.0 * speed / _STICKING)),
        np.clip(line.smoothed(np.exp(-((speed / _STICKING) ** 2))), 0.0, 1.0),
        whole[..., links] - gravity,
        gravity,
        jacobian,
        -arm.gravity @ jacobian[:, :3],
        (unmodelled - unmodelled.mean(axis=0)) * (arm.torque == "link"),
        line.smoothed(on_grid("commanded_torque")) if commanded else None,
    )
