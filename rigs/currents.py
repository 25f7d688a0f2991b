"""Simulated arms that are read through their motor currents, a six-axis one among them."""

from __future__ import annotations

from rigs.watching import Run, commissioned, watch
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import arm_from_text
from simgap_ros.signals.samples import join_samples
from simgap_ros.simulation.motion import WithRests
from simgap_ros.simulation.rough_arm import RoughArm

# Lengths, masses and torque limits of Universal Robots' UR5e, as MuJoCo Menagerie lists them.
# By link: its place on the one before, its axis, kg, its centre, kg m² across and along z, N m.
_UR5 = (
    ("0 0 0.163", "0 0 1", 3.7, "0 0 0", 0.01, 0.007, 150),
    ("0 0.138 0", "0 1 0", 8.393, "0 0 0.2125", 0.134, 0.015, 150),
    ("0 -0.131 0.425", "0 1 0", 2.275, "0 0 0.196", 0.031, 0.004, 150),
    ("0 0 0.392", "0 1 0", 1.219, "0 0.127 0", 0.0026, 0.0022, 28),
    ("0 0.127 0", "0 0 1", 1.219, "0 0 0.1", 0.0026, 0.0022, 28),
    ("0 0 0.1", "0 1 0", 0.189, "0 0.077 0", 0.0001, 0.0001, 28),
)


def ur5() -> Arm:
    """Upright at zero, with the elbow bent at home."""
    body = '<site name="attachment_site" pos="0 0.1 0" quat="-1 1 0 0"/>'
    for number, (place, axis, mass, centre, across, along, limit) in [*enumerate(_UR5, 1)][::-1]:
        body = (
            f'<body name="link{number}" pos="{place}"><joint name="joint{number}" axis="{axis}" '
            f'range="-180 180" armature="0.1" actuatorfrcrange="-{limit} {limit}"/><inertial '
            f'mass="{mass}" pos="{centre}" diaginertia="{across} {across} {along}"/>{body}</body>'
        )
    home = '<keyframe><key name="home" qpos="0 0.3 1.3 1.57 -1.57 0"/></keyframe>'
    return arm_from_text(f'<mujoco model="ur5"><worldbody>{body}</worldbody>{home}</mujoco>')


def unchanged_run(arm: Arm, seed: int) -> Run:
    """After a restart, at rest twice with any friction in its band."""
    rough = RoughArm(arm, seed, roughness=2.0, rate=125.0, relaxing=1.0)
    # A geared joint loses about a twentieth of its rated torque.
    rough.coefficients[arm.layout.term("coulomb")] = 0.05 * arm.drives("torque_limit")
    task = rough.task()
    memory = commissioned(arm, join_samples(list(rough.run(task, 30.0))))
    rough.restart(0.0)
    motion = WithRests(task, [(-2.0, 4.0), (12.0, 16.0)])
    return watch(memory, rough.run(motion, 22.0), rivals=False)
