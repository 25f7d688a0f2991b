"""A named piece of physics that the twin lacks, or a fault of the signals, in plain words."""

from __future__ import annotations

from dataclasses import dataclass

EVIDENCE = 12.0  # natural logarithm of the likelihood ratio that names a fault, per free size
TIMING_KINDS = ("delay", "lag")
# Faults of the measurement, as opposed to physics that the twin lacks.
SENSOR_KINDS = ("delay", "lag", "sensor_gain", "sensor_bias", "thermal_drift", "quantisation")
_MASS_LIKE = ("sensor_gain", "sensor_bias", "saturation", "thermal_drift", "cable")

UNDECIDED = "a delay, a clock offset or a lag, which this motion is too smooth to tell apart."
_VAGUE = 0.15  # of a size, from which its uncertainty is told
# By kind and form: the size's unit, and the sentence.
_WORDS = {
    ("delay", ""): (
        "s",
        "{Whose} torque is stamped {ms:.1f} ms {side} the motion: a delay or a clock offset.",
    ),
    ("delay", "undecided"): (
        "s",
        "{Whose} torque comes {ms:.1f} ms {side} the motion: " + UNDECIDED,
    ),
    ("lag", ""): ("s", "{Whose} torque follows the motion through a low-pass of {ms:.1f} ms."),
    ("lag", "drive"): (
        "s",
        "{Whose} motion follows the logged torque with an actuator lag of {ms:.1f} ms.",
    ),
    ("sensor_gain", ""): (
        "%",
        "{Whose} torque reads {size:+.1f} % off. No change of mass or friction explains that: "
        "check the sensor's or the motor's calibration.",
    ),
    ("sensor_bias", ""): (
        "N m",
        "{Whose} torque is off by a constant {size:+.2f} N m. Zero the sensor.",
    ),
    ("sensor_bias", "jump"): (
        "N m",
        "{Whose} torque jumps by {size:+.2f} N m and stays off. Check the sensor.",
    ),
    ("saturation", "signal"): ("N m", "{Whose} torque signal is clipped at {size:.3g} N m."),
    ("saturation", "drive"): ("N m", "{Whose} drive saturates at {size:.3g} N m."),
    ("rate_limit", ""): ("N m/s", "{Whose} torque changes no faster than {size:.3g} N m/s."),
    ("deadband", ""): ("N m", "{Whose} torque has a deadband of {magnitude:.2f} N m about zero."),
    ("backlash", ""): ("rad", "{Whose} gear or encoder has about {ms:.2g} mrad of play."),
    ("stiction", ""): (
        "N m",
        "{Whose} friction is {size:.2f} N m higher at low speed than the twin's.",
    ),
    ("flexibility", ""): (
        "rad/(N m)",
        "{Whose} gear yields to its load, with a stiffness of about {inverse:.2g} N m/rad.",
    ),
    ("thermal_drift", "offset"): (
        "N m",
        "{Whose} torque drifts by {size:+.2f} N m over the data, as it does while an arm warms up.",
    ),
    ("thermal_drift", "settling offset"): (
        "N m",
        "{Whose} torque drifts by {size:+.2f} N m and settles, as it does while an arm warms up.",
    ),
    ("thermal_drift", "friction"): (
        "N m",
        "{Whose} friction drifts by {size:+.2f} N m over the data, as it does while an arm "
        "warms up.",
    ),
    ("cable", "joint"): (
        "N m/rad",
        "{Whose} motion winds up a spring of {size:.2f} N m/rad, such as a cable.",
    ),
    ("cable", "flange"): (
        "N",
        "A force of {magnitude:.1f} N without inertia pulls at the flange: a cable or a hose.",
    ),
}


@dataclass(frozen=True)
class Finding:
    kind: str  # docs/validation.md lists them
    joint: int | None  # from 1; None when it concerns the whole arm
    size: float  # in `unit`, signed
    unit: str
    evidence: float  # natural logarithm of the likelihood ratio against the arm without it
    message: str
    torque: float = 0.0  # N m RMS that it puts on the joint it affects most

    @property
    def mimics_mass(self) -> bool:
        """Whether a calibration would book this as a change of the links."""
        return self.kind in _MASS_LIKE


def worded(
    kind: str,
    form: str,
    index: int | None,
    size: float,
    evidence: float,
    torque: float,
    deviation: float = 0.0,
) -> Finding:
    """The finding on the joint of this `index`, from 0. `deviation` is that of the size."""
    joint = None if index is None else index + 1
    unit, sentence = _WORDS[kind, form]
    message = sentence.format(
        Whose="The arm's" if joint is None else f"Joint {joint}'s",
        size=size,
        magnitude=abs(size),
        ms=1e3 * abs(size),
        inverse=1.0 / size if size else 0.0,
        side="after" if size > 0.0 else "before",
    )
    if 2.0 * deviation > _VAGUE * abs(size):
        message += (
            f" Its trace is faint, so the size may be {200 * deviation / abs(size):.0f} % off."
        )
    return Finding(kind, joint, float(size), unit, float(evidence), message, float(torque))
