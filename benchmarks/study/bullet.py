"""PyBullet as the real arm: another engine, with no rotor inertia and no friction."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.study.bench import Bench, rows_of
from benchmarks.study.table import Line, tally
from simgap_ros.arrays import Array
from simgap_ros.calibration.sapc.calibrate import calibrate
from simgap_ros.model.arm import Arm
from simgap_ros.model.load import load_arm
from simgap_ros.model.writeback import urdf_text
from simgap_ros.signals.samples import Samples
from simgap_ros.simulation.controller import CONTROL_RATE, Controller
from simgap_ros.simulation.dynamics import with_tool
from simgap_ros.simulation.motion import Motion, WithRests, fourier_motion
from simgap_ros.simulation.study import DURATION, TOOL
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.twin import Twin

SETS = 3
_SUBSTEPS = 2  # as the study's reference has


def run(bench: Bench) -> Iterator[Line]:
    measure = "PyBullet as the FR3, without rotor inertia"
    try:
        found = [calibration(bench, index) for index in range(bench.count(SETS))]
    except ModuleNotFoundError:
        yield Line(measure, "0.797 kg", "not run: pip install pybullet")
        return
    worst = max(abs(each.payload.mass - TOOL[0]) for each in found)
    rotors = [rotors_are_gone(each) for each in found]
    yield Line(
        measure,
        "0.797 kg; armature found (Gazebo)",
        f"{np.median([each.payload.mass for each in found]):.4f} kg (worst error "
        f"{1e3 * worst:.1f} g); armature found in {tally(rotors)}",
        "within 5 g; armature found",
        worst <= 0.005 and all(rotors),
    )


def calibration(bench: Bench, index: int, duration: float = DURATION) -> Calibration:
    arm = load_arm("fr3", "motor")
    truth = with_tool(arm, arm.nominal, TOOL)
    truth[arm.layout.links.stop :] = 0.0
    truth[arm.layout.term("viscous")] = arm.drives("viscous")
    motions = [fourier_motion(arm, seed) for seed in bench.motion_seeds("bullet", index)]
    runs = [simulate(arm, truth, WithRests(motion, [(0, 0)]), duration) for motion in motions]
    return calibrate(Twin.unchanged(arm), rows_of(arm, bench.noisy(runs, "bullet", index)))


def rotors_are_gone(found: Calibration) -> bool:
    arm = found.twin.arm
    left = found.twin.coefficients[arm.layout.armature] / arm.drives("armature")
    return "armature" in found.twin.support and bool(left.max() < 0.1)


def simulate(arm: Arm, truth: Array, motion: Motion, duration: float) -> Samples:
    """The study's controller around PyBullet, which gets the links and the damping as a URDF."""
    import pybullet

    time = np.arange(round(duration * CONTROL_RATE)) / CONTROL_RATE
    reference, controller = motion.at(time), Controller(_without_drives(arm))
    drive, gains = controller.drive(reference), controller.gains
    client = pybullet.connect(pybullet.DIRECT)
    try:
        body, joints = _load(arm, truth, reference.position[0])
        position, torque = np.empty((2, *drive.shape))
        for tick, ahead in enumerate(drive):
            q, v = np.array([state[:2] for state in pybullet.getJointStates(body, joints)]).T
            position[tick], torque[tick] = q, ahead - gains.stiffness * q - gains.damping * v
            for _ in range(_SUBSTEPS):
                pybullet.setJointMotorControlArray(
                    body, joints, pybullet.TORQUE_CONTROL, forces=torque[tick].tolist()
                )
                pybullet.stepSimulation()
    finally:
        pybullet.disconnect(client)
    return Samples(time, position, torque)


def _without_drives(arm: Arm) -> Arm:
    """For the controller: a feed-forward of rotors that are not there would be unstable."""
    drives = [replace(link.drive, armature=0.0, coulomb=0.0) for link in arm.links]
    links = [replace(link, drive=drive) for link, drive in zip(arm.links, drives, strict=True)]
    return replace(arm, links=tuple(links))


def _with_every_inertial(urdf: str) -> str:
    """PyBullet gives a kilogram to any link that has no inertia."""
    robot = ElementTree.fromstring(urdf)
    for link in robot.findall("link"):
        if link.find("inertial") is None:
            inertial = ElementTree.SubElement(link, "inertial")
            ElementTree.SubElement(inertial, "mass", value="0")
            ElementTree.SubElement(inertial, "inertia", ixx="0", iyy="0", izz="0")
    return ElementTree.tostring(robot, encoding="unicode")


def _load(arm: Arm, truth: Array, start: Array) -> tuple[int, list[int]]:
    import pybullet

    pybullet.setGravity(*arm.gravity)
    pybullet.setTimeStep(1.0 / (CONTROL_RATE * _SUBSTEPS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "arm.urdf"
        path.write_text(_with_every_inertial(urdf_text(arm, truth)), "utf-8")
        body = pybullet.loadURDF(
            str(path), useFixedBase=True, flags=pybullet.URDF_USE_INERTIA_FROM_FILE
        )
    every = range(pybullet.getNumJoints(body))
    names = [pybullet.getJointInfo(body, index)[1].decode() for index in every]
    joints = [names.index(name) for name in arm.joint_names]
    # PyBullet adds air drag and velocity motors unless told not to.
    pybullet.changeDynamics(body, -1, linearDamping=0.0, angularDamping=0.0)
    pybullet.setJointMotorControlArray(
        body, joints, pybullet.VELOCITY_CONTROL, forces=[0.0] * arm.joints
    )
    for index, angle in zip(joints, start, strict=True):
        pybullet.resetJointState(body, index, angle)
    return body, joints
