"""Markers over real topics, held to the rules of RViz."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pinocchio
import pytest
import yaml
from builtin_interfaces.msg import Time
from display_cases import (
    ARM,
    CENTRE,
    CONFIG,
    LINK_6,
    TOOL,
    TURN,
    WATCHING,
    with_tool,
)
from geometry_msgs.msg import InertiaStamped, WrenchStamped
from rig import Rig, own_graph
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from visualization_msgs.msg import Marker, MarkerArray

from simgap_ros.model import inertia
from simgap_ros.model.writeback import urdf_text
from simgap_ros.monitoring.events import Status
from simgap_ros.nodes.monitor.health import is_alarmed
from simgap_ros.nodes.support import messages, topics
from simgap_ros.nodes.support.frames import base_frame
from simgap_ros.nodes.visualizer.markers import quaternion
from simgap_ros.nodes.visualizer.scene import COLOURS
from simgap_ros.nodes.visualizer.transforms import Frames
from simgap_ros.twin.summary import summarise
from simgap_ros.twin.twin import Twin

pytestmark = pytest.mark.slow
POSITION = np.array([0.4, -0.3, 0.2, -1.9, 0.5, 1.7, -0.6])


def poses_by_pinocchio():
    model = pinocchio.buildModelFromXML(ARM.source.text)
    data = model.createData()
    pinocchio.framesForwardKinematics(model, data, POSITION)
    return {
        frame.name: pose.homogeneous for frame, pose in zip(model.frames, data.oMf, strict=True)
    }


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def rotation(turn):
    return Rotation.from_quat([*xyz(turn), turn.w]).as_matrix()


def rgba(marker):
    return pytest.approx((marker.color.r, marker.color.g, marker.color.b, marker.color.a))


class Viewer:
    """Says what a monitor would, and keeps markers as RViz does: by namespace and id."""

    def __init__(self, rig):
        self.rig, self.node, self.shown = rig, rig.node("viewer", "cell"), {}
        self.out = {
            name: self.node.create_publisher(kind, name, qos)
            for name, (kind, qos) in topics.OUTPUTS.items()
        }
        self.node.create_subscription(MarkerArray, topics.MARKERS, self._receive, 100)
        self.out[topics.CORRECTED_DESCRIPTION].publish(String(data=urdf_text(ARM, ARM.nominal)))

    def adopt(self, calibration):
        message = messages.parameters_message(Header(frame_id=ARM.flange_name), calibration, True)
        self.out[topics.INERTIAL_PARAMETERS].publish(message)

    def watch(self, key, text, status=WATCHING, position=POSITION, estimates=None):
        """Keep up the monitor's topics until the marker `key` holds `text`."""
        estimates = estimates or {}

        def publish():
            if position is not None:  # in reverse, since joints are matched by name
                state = JointState(name=ARM.joint_names[::-1], position=position[::-1].tolist())
                self.out[topics.RESIDUAL].publish(state)
            if status is not None:
                message = messages.status_message(Header(), status, ())
                message.extra = messages.pairs({"alarmed": is_alarmed(status)})
                self.out[topics.STATUS].publish(message)
            for name, message in estimates.items():
                self.out[name].publish(message)

        timer = self.node.create_timer(0.1, publish)
        try:
            self.rig.until(lambda: key in self.shown and text in self.shown[key].text)
        finally:
            self.node.destroy_timer(timer)
        return self.shown

    def _receive(self, array):
        assert len({(marker.ns, marker.id) for marker in array.markers}) == len(array.markers)
        for marker in array.markers:
            if marker.action == Marker.DELETE:
                self.shown.pop((marker.ns, marker.id), None)
                continue
            turn = marker.pose.orientation
            assert np.isfinite(xyz(marker.pose.position)).all()
            assert np.linalg.norm([*xyz(turn), turn.w]) == pytest.approx(1)
            assert (xyz(marker.scale) > 0).all() and np.isfinite(xyz(marker.scale)).all()
            assert 0 < marker.color.a <= 1
            assert marker.header.frame_id == "fr3_link0" and marker.header.stamp == Time()
            assert marker.lifetime.sec > 0 and marker.text.isascii()
            self.shown[marker.ns, marker.id] = marker


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visualizer")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in own_graph(folder).items():
            patch.setenv(name, value)
        with closing(Rig(folder)) as rig:
            viewer = Viewer(rig)  # first, so that the visualizer joins late
            process = rig.start("visualizer", "/cell", publish_tf=True)
            viewer.watch(("status", 0), "WATCHING")
            yield viewer
            assert rig.stop(process) == 0


def test_the_payload_is_its_ellipsoid_at_its_centre_of_mass(viewer):
    viewer.adopt(with_tool())
    viewer.watch(("status", 0), "WATCHING")
    shown = viewer.watch(("payload", 2), "payload 0.80")
    flange, ellipsoid = poses_by_pinocchio()["fr3_link8"], shown["payload", 1]
    for marker in (shown["payload", 0], ellipsoid):
        assert marker.type == Marker.SPHERE
        np.testing.assert_allclose(
            xyz(marker.pose.position), (flange @ [*CENTRE, 1])[:3], atol=1e-6
        )
    np.testing.assert_allclose(xyz(ellipsoid.scale), [0.04, 0.08, 0.12], atol=1e-6)
    alignment = rotation(ellipsoid.pose.orientation).T @ flange[:3, :3] @ TURN
    np.testing.assert_allclose(np.abs(alignment), np.eye(3), atol=1e-5)
    assert rgba(shown["links", 7]) == COLOURS["changed"]
    assert rgba(shown["links", 6]) == COLOURS["agrees"]


def test_each_joint_is_drawn_on_its_axis(viewer):
    shown, poses = viewer.watch(("status", 0), "WATCHING"), poses_by_pinocchio()
    for number in range(1, ARM.joints + 1):
        joint, marker = poses[f"fr3_joint{number}"], shown["joints", number]
        for along in (
            xyz(marker.pose.position) - joint[:3, 3],
            rotation(marker.pose.orientation)[:, 2],
        ):
            np.testing.assert_allclose(np.cross(along, joint[:3, 2]), 0, atol=1e-6)


def test_tied_links_are_undecided_until_the_tie_and_the_payload_are_gone(viewer):
    viewer.adopt(replace(with_tool(flagged=True, ties=(LINK_6,)), tool="Greifer Ü\n"))
    viewer.watch(("status", 0), "WATCHING")
    shown = viewer.watch(("payload", 2), "do not trust")
    assert rgba(shown["links", 6]) == COLOURS["undecided"] == rgba(shown["links", 7])
    assert [marker.text for (name, _), marker in shown.items() if name == "ties"] == ["?", "?"]
    assert "link 7, or link 6" in shown["status", 0].text
    viewer.adopt(summarise(Twin.unchanged(ARM)))
    viewer.rig.until(lambda: ("payload", 0) not in shown)
    assert {name for name, _ in shown} == {"base", "bends", "links", "joints", "status"}


def test_a_removed_point_mass_and_positions_that_are_nan_make_valid_markers(viewer):
    viewer.adopt(with_tool(inertia.parameters(-0.05, CENTRE, np.zeros((3, 3)))))
    shown = viewer.watch(("payload", 2), "-0.05", position=np.full(ARM.joints, np.nan))
    assert ("payload", 1) in shown and ("links", 7) in shown


def test_a_routine_part_and_a_force_are_drawn_at_the_flange_of_a_green_arm(viewer):
    viewer.adopt(with_tool())
    part, wrench = inertia.parameters(0.5, (0.0, 0.0, 0.12), np.zeros((3, 3))), WrenchStamped()
    wrench.wrench.force.y, wrench.wrench.force.z = 12.0, -16.0
    load = InertiaStamped(inertia=messages.inertia_message(TOOL + part))
    estimates = {topics.LOAD_ESTIMATE: load, topics.WRENCH: wrench}
    for key, text in (
        (("status", 0), "SUSPECT"),
        (("part", 1), "0.500 kg"),
        (("force", 1), "20 N"),
    ):
        shown = viewer.watch(key, text, Status("suspect", "A part."), estimates=estimates)

    flange, arrow = poses_by_pinocchio()["fr3_link8"], shown["force", 0]
    held = (flange @ [0, 0, 0.12, 1])[:3]
    np.testing.assert_allclose(xyz(shown["part", 0].pose.position), held, atol=1e-6)
    along = rotation(arrow.pose.orientation)[:, 0] * arrow.scale.x
    np.testing.assert_allclose(along, flange[:3, :3] @ [0, 0.12, -0.16], atol=1e-6)
    np.testing.assert_allclose(xyz(arrow.pose.position) + along, flange[:3, 3], atol=1e-6)
    assert rgba(shown["links", 2]) == COLOURS["agrees"]
    viewer.rig.until(lambda: ("part", 0) not in shown and ("force", 0) not in shown)


def test_an_alarm_marks_its_suspects(viewer):
    status = Status("collecting", "Keep moving.", suspects=("joint4",))
    shown = viewer.watch(("status", 0), "COLLECTING: Keep moving.", status)
    assert rgba(shown["joints", 4]) == COLOURS["suspect"]
    assert rgba(shown["links", 2]) == COLOURS["unchecked"]


def test_commissioning_anew_takes_the_old_payload_off_the_screen(viewer):
    viewer.adopt(with_tool())
    viewer.watch(("payload", 2), "payload 0.80")
    shown = viewer.watch(("status", 0), "COMMISSIONING", Status("commissioning", "Move."))
    assert ("payload", 0) not in shown


def test_a_monitor_that_falls_silent_does_not_leave_a_healthy_arm(viewer):
    viewer.watch(("status", 0), "WATCHING")
    shown = viewer.watch(("status", 0), "NO STATUS", status=None, position=None)
    assert rgba(shown["links", 2]) == COLOURS["unchecked"]


def test_the_visualizer_leaves_the_drivers_stream_alone(viewer):
    heard = viewer.node.get_subscriber_names_and_types_by_node("simgap_visualizer", "/cell")
    assert heard and all(name.startswith("/cell/simgap/") for name, _ in heard)


def test_the_transforms_chain_to_the_flange():
    flange = np.eye(4)
    angles = dict(zip(ARM.joint_names, POSITION, strict=True))
    for message in Frames(ARM.source.text).transforms(Time(), angles):
        step = np.eye(4)
        step[:3] = np.c_[rotation(message.transform.rotation), xyz(message.transform.translation)]
        flange = flange @ step
    np.testing.assert_allclose(flange, poses_by_pinocchio()["fr3_link8"], atol=1e-9)


def test_quaternions_hold_for_half_turns_too():
    for vector in [
        *(np.pi * np.eye(3)),
        np.zeros(3),
        *np.random.default_rng(0).normal(size=(9, 3)),
    ]:
        matrix = Rotation.from_rotvec(vector).as_matrix()
        np.testing.assert_allclose(
            Rotation.from_quat(quaternion(matrix)).as_matrix(), matrix, atol=1e-9
        )


def test_the_rviz_configuration_shows_the_demos_markers():
    manager = yaml.safe_load((CONFIG / "simgap.rviz").read_text())["Visualization Manager"]
    (display,) = (one for one in manager["Displays"] if one["Class"].endswith("/MarkerArray"))
    assert display["Topic"]["Value"] == topics.MARKERS
    assert manager["Global Options"]["Fixed Frame"] == base_frame(ARM)
