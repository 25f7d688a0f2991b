"""Today's arms and drivers: other revisions, prefixes, two arms in one, and a start by systemd."""

import os
import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rclpy.parameter import Parameter
from rig import RATE, arm_of, joint_states, moving
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simgap_ros.errors import InputError
from simgap_ros.model.load import arm_from_text
from simgap_ros.model.poses import rpy_rotation
from simgap_ros.model.preset import PRESET_NAMES
from simgap_ros.nodes.monitor.description import Description
from simgap_ros.nodes.monitor.parameters import declare_monitor
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.arms import per_arm
from simgap_ros.nodes.support.parameters import RobotParameters
from simgap_ros.simulation.motion import fourier_motion
from simgap_ros.simulation.synthetic import synthetic_samples

TILTS = {"left": (-0.89, -0.17, -0.46), "right": (0.89, -0.17, 0.46)}  # the FR3 Duo's
HAND = """<link name="hand"><inertial><mass value="0.7"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3"/>
</inertial></link><joint name="hand" type="fixed"><parent link="{}_link8"/><child link="hand"/>
</joint></robot>"""


def duo():
    inner = re.search(r"<robot[^>]*>(.*)</robot>", arm_of("fr3v2").source.text, re.DOTALL)[1]
    arms = (
        inner.replace("fr3v2_", f"{side}_fr3v2_")
        + f'<joint name="{side}" type="fixed"><origin rpy="{" ".join(map(str, tilt))}"/>'
        + f'<parent link="base"/><child link="{side}_fr3v2_link0"/></joint>'
        for side, tilt in TILTS.items()
    )
    return f'<robot name="fr3_duo"><link name="base"/>{"".join(arms)}</robot>'


def with_hand(preset):
    return arm_of(preset).source.text.replace("</robot>", HAND.format(preset))


def model(preset, text, prefix="", **options):
    robot = RobotParameters(
        preset, dict.fromkeys(("torque", "flange", "gravity")) | options, prefix
    )
    return Description.read(text).model(robot, robot.load() if preset else None)


def describe(station, text):
    publisher = station.node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
    publisher.publish(String(data=text))


def masses(arm):
    return [link.inertia[0] for link in arm.links]


@pytest.mark.parametrize("preset", PRESET_NAMES)
def test_a_preset_stands_beside_its_own_description_and_one_of_another_machine(preset):
    assert model(preset, arm_of(preset).source.text).preset == preset
    assert model(preset, '<robot name="cart"><link name="base"/></robot>').preset == preset


def test_a_description_with_other_masses_replaces_the_preset_but_its_hand_does_not():
    assert model("fr3", with_hand("fr3")).preset == "fr3"
    arm = model("fr3", with_hand("fr3v2"))
    assert masses(arm) == masses(arm_of("fr3v2")) and arm.flange_name == "fr3v2_link8"


@pytest.mark.parametrize("preset", ["", "fr3", "fr3v2"])
@pytest.mark.parametrize("side", TILTS)
def test_each_arm_of_a_duo_has_its_own_frame_and_gravity(preset, side):
    arm = model(preset, duo(), f"{side}_")
    assert Description.read(duo()).frame(arm) == f"{side}_fr3v2_link8"
    down = arm.links[0].placement[:3, :3].T @ arm.gravity
    assert down == pytest.approx(rpy_rotation(np.array(TILTS[side])).T @ [0, 0, -9.81])


def test_gravity_that_is_given_with_a_preset_stays_in_the_arms_base_frame():
    arm = model("fr3v2", duo(), "left_", gravity=[0.0, 9.81, 0.0])
    assert arm.links[0].placement[:3, :3].T @ arm.gravity == pytest.approx([0, 9.81, 0])


def test_several_prefixes_share_the_driver_and_nothing_else():
    given = {"arm_prefix": "left, right_", "namespace": "cell", "state": "s", "web_port": 8080}
    assert per_arm(given)[1] == {
        "arm_prefix": "right",
        "driver_namespace": "/cell",
        "namespace": "/cell/right",
        "state": "s/right",
        "web_port": 8081,
    }
    with pytest.raises(InputError, match="baseline"):
        per_arm(given | {"baseline": "b.json"})


@pytest.mark.parametrize(
    ("namespace", "values", "joint", "spaces"),
    [
        ("/", {}, "fr3_joint1", [""]),
        ("/", {}, "arm_1_fr3v2_1_joint1", ["/arm_1", ""]),
        ("/ns", {}, "left_fr3_joint1", ["/ns/left", "/ns", "/left"]),
        ("/left", {"driver_namespace": "/"}, "left_fr3v2_joint1", ["/left"]),
    ],
)
def test_the_load_service_is_sought_under_the_arms_prefix(rig, namespace, values, joint, spaces):
    overrides = [Parameter(name, value=value) for name, value in values.items()]
    given = declare_monitor(rig.node("monitor", namespace, parameter_overrides=overrides))
    assert given.set_load_services([joint]) == [f"{s}/service_server/set_load" for s in spaces]


def test_one_line_watches_both_arms_of_a_duo(rig):
    driver, stations = rig.station(), {side: rig.station(f"/{side}") for side in TILTS}
    describe(driver, duo())
    publisher = driver.advertise("franka/joint_states")
    options = ("--mounted", "bare", "--commissioning-time", 4)
    run = rig.simgap("run", "--arm-prefix", "left,right", *options)
    for station in stations.values():
        rig.until(lambda station=station: station.newest(topics.CORRECTED_DESCRIPTION))
    rig.until(lambda: publisher.get_subscription_count() == 2)
    arms = [arm_from_text(duo(), flange=f"{side}_fr3v2_link8") for side in TILTS]
    left, right = (
        synthetic_samples(arm, fourier_motion(arm, seed), 7.0, arm.nominal, RATE, seed)
        for seed, arm in enumerate(arms)
    )
    both = {key: np.hstack([vars(left)[key], vars(right)[key]]) for key in ("position", "torque")}
    for message in joint_states(replace(left, **both), arms[0].joint_names + arms[1].joint_names):
        publisher.publish(message)

    for side, station in stations.items():
        load = rig.until(lambda station=station: station.newest(topics.FLANGE_LOAD))
        assert load.header.frame_id == f"{side}_fr3v2_link8" and abs(load.inertia.m) < 0.02
        station.await_status(lambda status: status.joints)
        assert max(joint.residual_rms for joint in station.status.joints) < 0.3
    assert rig.stop(run) == 0


def test_without_a_robot_a_franka_is_read_on_its_fast_topic_and_the_start_is_quiet(rig):
    station = rig.station()
    station.node.create_publisher(JointState, "joint_states", topics.STREAM)
    describe(station, with_hand("fr3"))
    station.advertise("franka/joint_states")
    monitor = station.monitor(robot="", topic="")
    rig.until(lambda: len(station.heard[topics.STATUS]) > 15)  # 3 s without a sample
    assert "WARN" not in monitor.stderr
    station.drive(moving(0, 1))
    assert station.status.samples == RATE


def test_a_twin_made_on_the_drivers_description_is_resumed_under_the_same_preset(rig):
    station, settings = rig.station(), {"state": rig.folder / "state", "commissioning_time": 3.0}
    describe(station, arm_of("fr3v2").source.text)
    monitor = station.monitor(**settings)
    rig.until(lambda: "used in its place" in monitor.stderr)
    station.drive(moving(0, 5, robot="fr3v2"))
    station.await_event("commissioned")
    assert rig.stop(monitor) == 0

    latecomer = rig.station()
    latecomer.monitor(**settings)
    twin = rig.until(lambda: latecomer.newest(topics.INERTIAL_PARAMETERS))
    assert twin.header.frame_id == "fr3v2_link8"
    assert twin.links[1].inertia.m == pytest.approx(masses(arm_of("fr3v2"))[1], abs=0.1)


def test_a_twin_made_on_the_preset_never_gives_another_description_its_masses(rig):
    station, text = rig.station(), arm_of("fr3v2").source.text
    station.monitor(commissioning_time=3.0)
    station.drive(moving(0, 5))
    station.await_event("commissioned")
    describe(station, text)
    station.await_status(lambda status: "other masses" in " ".join(status.warnings))
    rig.until(lambda: station.newest(topics.CORRECTED_DESCRIPTION).data == text)


@pytest.mark.parametrize(("setup", "status"), [("ROS_DISTRO=jazzy", 0), ("", 2), (None, 2)])
def test_the_systemd_unit_starts_only_a_workspace_on_a_distribution(tmp_path, setup, status):
    unit = (Path(__file__).parents[2] / "config/simgap.service").read_text()
    command = shlex.split(re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1].replace("$$", "$"))
    (tmp_path / "install").mkdir()
    (tmp_path / "simgap").symlink_to("/bin/echo")
    if setup is not None:
        (tmp_path / "install/setup.bash").write_text(f"{setup}\n")
    environment = {"WORKSPACE": str(tmp_path), "PATH": f"{tmp_path}:{os.defpath}"}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.startswith("run --robot")) == (status, status == 0)
