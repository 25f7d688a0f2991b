"""A clean run with a tool, and what drivers and recorders do to it."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.signal import lfilter

from simgap_ros.model import inertia
from simgap_ros.model.load import load_arm
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import RawSamples
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

ARM = load_arm("fr3")
MASS, RATE, DURATION = 0.8, 500, 8.0
EPOCH = 1_700_000_000 * 10**9
TICK = 10**9 // RATE


def tool(mass):
    return inertia.parameters(mass, np.array([0.03, -0.02, 0.08]), 0.003 * mass * np.eye(3))


def run(arm=ARM, motion=None, mass=MASS, duration=DURATION, **options):
    coefficients = with_tool(arm, arm.nominal, tool(mass))
    motion = motion or fourier_motion(arm, 11)
    return synthetic_samples(arm, motion, duration, coefficients, RATE, seed=4, **options)


def as_raw(samples, arm=ARM):
    stamp = EPOCH + (samples.time * 1e9).round().astype(np.int64)
    return RawSamples(arm.joint_names, stamp, stamp + 200_000, samples.position, samples.torque)


@cache
def clean():
    return as_raw(run())


def take_in(*batches, arm=ARM, joints=None):
    intake = Intake(arm, joints)
    return join_samples([*(intake.push(batch) for batch in batches), intake.flush()]), intake


def rng():
    return np.random.default_rng(7)


def renamed(pattern, first=1):
    return lambda raw: replace(raw, names=tuple(pattern.format(first + k) for k in range(7)))


def beside(raw, names):
    """With other joints, all in a shuffled order."""
    others = rng().normal(size=(len(raw), len(names)))
    order, every = rng().permutation(len(raw.names) + len(names)), (*raw.names, *names)
    return replace(
        raw,
        names=tuple(every[index] for index in order),
        position=np.hstack([raw.position, others])[:, order],
        effort=np.hstack([raw.effort, np.nan * others])[:, order],
    )


def valued_as(raw, rows):
    return replace(raw, position=raw.position[rows], effort=raw.effort[rows])


def overwritten(raw, field, rows, value):
    values = getattr(raw, field).copy()
    values[rows] = value
    return replace(raw, **{field: values})


def delayed(raw, seconds):
    ticks = round(seconds * RATE)
    return replace(raw[ticks:], effort=raw.effort[:-ticks])


def low_passed(raw, seconds):
    """With that mean lateness, after the filter has settled."""
    gain = 1.0 / (1.0 + seconds * RATE)
    effort = lfilter([gain], [1.0, gain - 1.0], raw.effort - raw.effort[0], axis=0)
    return replace(raw, effort=effort + raw.effort[0])[round(5 * seconds * RATE) :]


def jittered(raw, seconds):
    return replace(raw, stamp=raw.stamp + rng().normal(0.0, seconds * 1e9, len(raw)).astype(int))


def _index(raw):
    return np.arange(len(raw))


def _swapped(raw):
    rows = _index(raw)
    rows[50::97], rows[51::97] = rows[51::97].copy(), rows[50::97].copy()
    return raw[rows]


def _wrapped(raw):
    middle = np.median(raw.position[:, 0])
    turn = np.outer(raw.position[:, 0] > middle, np.eye(7)[0])
    return replace(raw, position=raw.position - 2.0 * np.pi * turn)


# Each with words of the warning that it must give, if any.
FAULTS = {
    "opposite sign": (lambda raw: replace(raw, effort=-raw.effort), "opposite sign"),
    "delay of 10 ms": (lambda raw: delayed(raw, 0.01), "lag the positions"),
    "delay of 100 ms": (lambda raw: delayed(raw, 0.1), "lag the positions"),
    "low-pass of 16 ms": (lambda raw: low_passed(raw, 0.016), "lag the positions"),
    "low-pass of 100 ms at 100 Hz": (lambda raw: low_passed(raw, 0.1)[::5], "low-pass"),
    "degrees": (lambda raw: replace(raw, position=np.degrees(raw.position)), "degrees"),
    "named A1": (renamed("A{}"), None),
    "named lbr_A1": (renamed("lbr_A{}"), None),
    "named joint_a1": (renamed("joint_a{}"), None),
    "named from 0": (renamed("lbr_joint_{}", first=0), None),
    "prefixed": (renamed("left_fr3_joint{}"), None),
    "fingers": (lambda raw: beside(raw, ["fr3_finger_joint1", "fr3_finger_joint2"]), None),
    "second arm": (lambda raw: beside(raw, [f"lbr_A{k}" for k in range(1, 8)]), None),
    "NaN at first": (lambda raw: overwritten(raw, "position", slice(700), np.nan), "without"),
    "NaN now and then": (
        lambda raw: overwritten(raw, "effort", np.s_[::13, 2], np.nan),
        "without",
    ),
    "zeros at first": (lambda raw: overwritten(raw, "effort", slice(700), 0.0), "without"),
    "31 Hz": (lambda raw: raw[::16], None),
    "a third dropped": (lambda raw: raw[rng().random(len(raw)) > 1 / 3], None),
    "gap": (lambda raw: raw[np.r_[:1500, 2200 : len(raw)]], "gaps"),
    "short holes": (lambda raw: raw[_index(raw) % 800 < 720], "gaps"),
    "values held": (lambda raw: valued_as(raw, _index(raw) // 5 * 5), "Repeated"),
    "values held unevenly": (
        lambda raw: valued_as(raw[::2], (_index(raw[::2]) // 2.2 * 2.2 + 0.5).astype(int) - 1)[3:],
        "Repeated",
    ),
    "positions held": (
        lambda raw: replace(raw, position=raw.position[_index(raw) // 10 * 10]),
        "Repeated",
    ),
    "sent twice": (lambda raw: raw[np.repeat(_index(raw), 2)], "Repeated"),
    "stamps in pairs": (lambda raw: replace(raw, stamp=raw.stamp[_index(raw) // 2 * 2]), "share"),
    "stamps of a 40 Hz clock": (
        lambda raw: replace(raw, stamp=raw.stamp // 25_000_000 * 25_000_000),
        "share",
    ),
    "stamps all zero": (
        lambda raw: replace(
            jittered(raw, 0), stamp=0 * raw.stamp, received=jittered(raw, 2e-4).stamp
        ),
        "receipt",
    ),
    "stamps zero at first": (lambda raw: overwritten(raw, "stamp", slice(20), 0), None),
    "stamps zero for long": (lambda raw: overwritten(raw, "stamp", slice(1000), 0), "receipt"),
    "stamps zero now and then": (lambda raw: overwritten(raw, "stamp", np.s_[9::9], 0), "lack one"),
    "one wild stamp": (lambda raw: overwritten(raw, "stamp", 900, 2 * EPOCH), "out of order"),
    "jitter": (lambda raw: jittered(raw, 6e-4), "Jittering"),
    "jitter at 100 Hz": (lambda raw: jittered(raw[::5], 1e-3), "Jittering"),
    "jitter and drops": (
        lambda raw: jittered(raw[rng().random(len(raw)) > 1 / 3], 4e-4),
        "Jittering",
    ),
    "out of order": (_swapped, "out of order"),
    "frozen for a while": (
        lambda raw: valued_as(raw, np.r_[:1500, [1499] * 800, 2300 : len(raw)]),
        "Frozen",
    ),
    "frozen for good": (lambda raw: valued_as(raw, np.minimum(_index(raw), 3000)), "Frozen"),
    "looped": (lambda raw: raw[np.r_[: len(raw), :1500]], "loops"),
    "simulated time from zero": (lambda raw: replace(raw, stamp=raw.stamp - EPOCH), None),
    "played ten times as fast": (lambda raw: replace(raw, received=raw.received // 10), None),
    "ticks lost unnoticed": (
        lambda raw: replace(raw[::5][_index(raw[::5]) % 200 != 100], stamp=raw.stamp[::5][:-4]),
        "Jumps in position",
    ),
    "angle wrapped": (_wrapped, "unwrapped"),
    "one wild position": (lambda raw: overwritten(raw, "position", 2000, 0.0), "Jumps in position"),
}
