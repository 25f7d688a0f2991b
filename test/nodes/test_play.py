"""`simgap play` against a simulated controller. Refusals send nothing, and every fault stops."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import yaml
from rclpy.parameter import Parameter
from rig import arm_of
from trajectory_controller import TrajectoryController

from simgap_ros.errors import InputError, RefusedError
from simgap_ros.excitation.spline import SplineMotion, trajectory_text
from simgap_ros.model.arm import Drive
from simgap_ros.nodes.play.controller import drivers_names
from simgap_ros.nodes.play.trajectory import read_trajectory

FR3 = arm_of("fr3")


def designed(arm=FR3, swing=0.5):
    offsets = swing * np.outer([0.5, 1.0, 0.5, -0.5, -0.5], np.linspace(1.0, 0.4, arm.joints))
    return SplineMotion(arm.home, 4.0, offsets)


def written(folder, arm=FR3, swing=0.5):
    path = folder / "motion.yaml"
    path.write_text(trajectory_text(designed(arm, swing), arm.joint_names))
    return path


def franka(rig, away=0.0, prefix="", namespace="", **options):
    names = [prefix + name for name in FR3.joint_names]
    text = FR3.source.text.replace('"fr3_', f'"{prefix}fr3_')
    name = f"{namespace}/fr3_arm_controller"
    return TrajectoryController(
        rig, name, names, FR3.home + away, "franka/joint_states", text, **options
    )


def test_a_franka_with_a_prefix_approaches_slowly_and_plays_at_a_fifth(rig):
    arm = franka(rig, away=0.6, prefix="left_", namespace="/NS_1", speedup=10)
    TrajectoryController(rig, "/NS_1/gripper_controller", ["finger"], [0.0], "fingers")

    said = rig.ask("play", written(rig.folder).with_suffix(".csv"), "--yes")

    assert (said["outcome"], said["controller"]) == ("played", "/NS_1/fr3_arm_controller")
    assert (len(arm.received), arm.rejected) == (1, [])
    path = designed().at(np.linspace(0.0, 4.0, 400))
    assert said["duration"] - said["approach"] == pytest.approx(20.0)
    assert arm.speeds.max() == pytest.approx(max(np.abs(path.velocity).max() / 5, 0.2), rel=0.02)
    assert np.min(arm.track, axis=0) == pytest.approx(path.position.min(axis=0), abs=0.005)
    assert arm.position == pytest.approx(FR3.home, abs=1e-3)


def test_a_kuka_is_found_and_moves_only_after_a_yes(rig):
    kuka = arm_of("iiwa14")
    name, motion = "/lbr/joint_trajectory_controller", written(rig.folder, kuka)
    arm = TrajectoryController(rig, name, kuka.joint_names, kuka.home, speedup=10)
    command = [sys.executable, "-m", "simgap_ros", "play", motion, "--robot", "iiwa14"]
    for answer, status in (("\n", 1), ("y\n", 0)):
        assert not arm.received
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--speed", "1"], **pipes) as play:
            play.stdin.write(answer), play.stdin.flush()
            rig.until(lambda play=play: play.poll() is not None)
            assert play.returncode == status and name in play.stdout.read()
    assert np.ptp(arm.track, axis=0).max() > 0.5


def test_ctrl_c_brakes_the_arm_without_a_swing_back(rig):
    arm = franka(rig)
    play = rig.simgap("play", written(rig.folder), "--speed", 1, "--yes")
    rig.until(lambda: np.abs(arm.velocity).max() > 0.5)
    signalled, direction = len(arm.track), np.sign(arm.velocity)
    play.signal(signal.SIGINT)
    rig.until(lambda: len(arm.received) > 1)
    assert rig.stop(play, signal.SIGHUP) == 130  # a second signal does not break into the stop
    assert not arm.rejected and np.abs(arm.velocity).max() < 1e-3
    assert np.ptp(arm.track[signalled:], axis=0).max() < 0.3
    assert (direction * np.diff(arm.track[signalled:], axis=0)).min() > -1e-4


@pytest.mark.parametrize(
    ("fault", "words"),
    [("active", "has not taken"), ("publishing", "stop button"), ("blocked", "off the motion")],
)
def test_an_arm_that_does_not_follow_is_told_to_stop(rig, fault, words):
    arm = franka(rig, away=0.5, speedup=4)
    arm.active = fault != "active"
    play = rig.simgap("play", written(rig.folder), "--yes")
    rig.until(lambda: arm.received and (not arm.active or arm.position[0] < 0.4))
    setattr(arm, fault, fault == "blocked")
    assert rig.end_of(play) == 2 and words in play.stderr
    assert len(arm.received[-1].points) == 1 and not arm.rejected


def stale(rig, arm):
    arm.stamp = lambda: 1_700_000_000.0


def late(rig, arm):
    arm.stamp = lambda: arm._time - 5.0


def moving(rig, arm):
    arm._command = lambda: arm.position + 0.003


def jumping(rig, arm):
    arm.node.set_parameters([Parameter("interpolation_method", value="none")])


def doubled(rig, arm):
    franka(rig, namespace="/other")


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (stale, "are stale"),
        (late, "behind this computer's clock"),
        (moving, "is moving"),
        (jumping, "would jump"),
        (doubled, "--controller /other/fr3_arm_controller"),
        (lambda rig, _: written(rig.folder, swing=9.0), "beyond its limits"),
        (lambda rig, _: written(rig.folder, arm_of("iiwa14")), "is for the joints lbr_A1"),
    ],
)
def test_a_refusal_sends_nothing(rig, trouble, words):
    arm, motion = franka(rig), written(rig.folder)
    trouble(rig, arm)
    play = rig.simgap("play", motion, "--yes")
    assert rig.end_of(play) == 2 and words in play.stderr, play.stderr
    assert not arm.received


def test_the_file_is_the_designed_motion_also_between_its_points(tmp_path):
    motion, time = read_trajectory(written(tmp_path)), np.linspace(0.0, 4.0, 97)
    slow = motion.scaled(0.5)
    assert slow.at(slow.time[0] + 2 * time) == pytest.approx(designed().at(time).position, abs=1e-7)
    with pytest.raises(RefusedError, match="lower --speed"):
        motion.check([Drive(speed_limit=0.5)] * 7)
    slow.check([Drive(speed_limit=0.99 * motion.peak(1).max())] * 7)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda message: message["points"].pop(),
        lambda message: message["points"][3].pop("velocities"),
        lambda message: message["points"][3]["positions"].pop(),
        lambda message: message["points"][3].update(positions=["nan"] * 7),
        lambda message: message["points"].reverse(),
        lambda message: message.update(joint_names=["a"] * 7),
        lambda message: message.update(points=[]),
        lambda message: message.clear(),
    ],
)
def test_a_file_that_is_no_whole_motion_is_refused(tmp_path, spoil):
    path = written(tmp_path)
    spoil(message := yaml.safe_load(path.read_text()))
    path.write_text(json.dumps(message))
    with pytest.raises(InputError, match="simgap excite"):
        read_trajectory(path)


def test_joints_match_by_name_behind_one_prefix_and_never_by_number():
    assert drivers_names(["a1", "a2"], ["l_a2", "finger", "l_a1"]) == ("l_a1", "l_a2")
    assert drivers_names(["a1", "a2"], ["l_a1", "l_a2", "r_a1", "r_a2"]) == ()
    assert drivers_names(["a1", "a2"], ["b1", "b2"]) == ()
    for ours, theirs in (("lbr_A1", "A1"), ("lbr_A1", "med_A1"), ("fer_joint1", "panda_joint1")):
        assert drivers_names([ours], [theirs]) == (theirs,)
