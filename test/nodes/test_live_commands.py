"""The monitor's services, and the commands that start or call the nodes."""

import json
import signal
import socket
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from geometry_msgs.msg import Inertia
from rig import EPOCH, extra, moving, seconds
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from simgap_ros.model import inertia
from simgap_ros.monitoring.events import EVENT_KINDS
from simgap_ros.nodes.simulator.stories import STORIES, cell_scene
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.messages import inertia_message
from simgap_ros.simulation.study import TOOL
from simgap_ros.srv import DeclareLoad, HandOverLoad, SetLoad

MASS = TOOL[0]
# Far enough off the last axis that no other link could explain it.
LOAD = inertia.parameters(
    1.2, (0.07, -0.04, 0.09), [[4e-3, 5e-4, 0.0], [5e-4, 3e-3, 0.0], [0.0, 0.0, 2e-3]]
)
HAND = inertia.parameters(0.7, (-0.01, 0.0, 0.03), np.diag([1e-3, 2e-3, 1.5e-3]))


def test_a_candidate_waits_for_accept_and_can_be_rolled_back_and_forgotten(rig):
    station = rig.station()
    station.watching(auto_adopt=False)
    for needless in ("accept", "rollback", "acknowledge", "withdraw"):
        reply = station.call(needless)
        assert not reply.success and reply.message
    assert rig.ask("accept", status=2) == {
        "success": False,
        "message": station.call("accept").message,
    }

    station.drive(moving(11, 13))
    station.drive(moving(13, 23, TOOL))
    station.await_event("candidate")
    assert station.newest(topics.PAYLOAD).inertia.m == 0.0

    assert station.call("accept").success
    rig.until(lambda: station.newest(topics.PAYLOAD).inertia.m == pytest.approx(MASS, rel=0.02))
    assert station.call("rollback").success
    rig.until(lambda: station.newest(topics.PAYLOAD).inertia.m == 0.0)

    assert station.call("recommission").success
    station.drive(moving(23, 35))
    station.await_event("commissioned", 2)
    assert station.call("recalibrate").success
    told = len(station.events())
    station.drive(moving(35, 48))
    rig.until(lambda: station.events()[told:])
    assert [event.kind for event in station.events()[told:]] == ["confirmed"]


def test_pauses_and_true_declarations_are_silent_and_a_bad_declaration_is_refused(rig):
    station = rig.station()
    pauses = station.node.create_publisher(Bool, topics.PAUSE, 1)
    station.watching()
    for request in (
        {},
        {"tool": "unheard-of"},
        {"inertia": Inertia(m=-1.0)},
        {"inertia": Inertia(m=float("nan"))},
        {"inertia": Inertia(m=1.0, ixx=1.0)},
    ):
        reply = station.call("declare_load", DeclareLoad, **request)
        assert not reply.success and reply.message
    station.drive(moving(11, 12))

    assert rig.ask("pause", "--namespace", "/")["success"]
    station.drive(moving(12, 14, TOOL))
    assert station.status.state == "paused"
    station.drive(moving(14, 15))
    pauses.publish(Bool(data=False))
    station.await_status(lambda status: status.state != "paused")
    station.drive(moving(15, 18))
    assert station.status.state == "watching"

    assert station.call("declare_load", DeclareLoad, inertia=inertia_message(TOOL)).success
    station.drive(moving(18, 22, TOOL))
    assert station.newest(topics.FLANGE_LOAD).inertia.m == pytest.approx(MASS, rel=0.01)
    assert rig.ask("declare", "bare", "--namespace", "/")["success"]
    station.drive(moving(22, 25))

    assert not station.events("alarm", "contact")
    assert station.newest(topics.FLANGE_LOAD).inertia.m == pytest.approx(0.0, abs=1e-9)


def test_parts_become_routine_while_it_runs_and_a_load_is_weighed_on_request(rig):
    station = rig.station()
    station.watching()
    assert not station.set("expect", "everything").successful
    assert station.set("expect", "parts").successful
    assert "expect" in station.await_event("configured").message

    station.drive(moving(11, 13))
    station.drive(moving(13, 16, TOOL))
    held = station.newest(topics.LOAD_ESTIMATE)
    station.drive(moving(16, 19))

    assert held.inertia.m == pytest.approx(MASS, abs=0.04)
    assert float(extra(station.await_event("carry"))["mass"]) == pytest.approx(MASS, abs=0.04)
    assert not station.events("alarm", "calibration")
    assert extra(station.status)["health"] == "ok"
    wrenches = station.heard[topics.WRENCH]
    assert held.header.frame_id == wrenches[-1].header.frame_id == station.arm.flange_name
    times = np.array([seconds(wrench.header.stamp) - EPOCH for wrench in wrenches])
    assert np.diff(times[times > 12.0]) == pytest.approx(0.01, abs=1e-4)
    assert 18.9 < times[-1] < 19.0

    station.drive(moving(19, 20, LOAD))
    weighing = rig.simgap("weigh", "--json", "--namespace", "/")
    rig.until(lambda: weighing.stderr)  # it has asked, and says what it waits for
    station.drive(moving(20, 32, LOAD))
    assert rig.end_of(weighing) == 0, weighing.stderr
    assert json.loads(weighing.stdout)["flange_load"]["mass"] == pytest.approx(LOAD[0], rel=0.02)


def test_ctrl_c_cancels_a_weighing_and_a_paused_monitor_refuses_one(rig):
    station = rig.station()
    station.watching()
    weighing = rig.simgap("weigh", "--namespace", "/")
    rig.until(lambda: weighing.stderr)
    assert rig.stop(weighing, signal.SIGINT) != 0 and "cancelled" in weighing.stderr
    station.drive(moving(11, 22))
    assert not station.events("calibration", "candidate")
    assert station.call("pause", SetBool, data=True).success
    assert not station.call("weigh").success


class MockDriver:
    """Franka's set_load service, which takes a load only while idle."""

    def __init__(self, node, kind):
        self.idle, self.requests = False, []
        node.create_service(kind, "service_server/set_load", self._serve)

    def _serve(self, request, response):
        self.requests.append(request)
        response.success, response.error = self.idle, "" if self.idle else "command exception error"
        return response


def test_the_load_is_handed_over_less_the_end_effector_and_only_when_asked(rig):
    station = rig.station("/cell")
    station.watching()
    hand = {"has_end_effector": True, "end_effector": inertia_message(HAND)}
    station.drive(moving(11, 13))
    station.drive(moving(13, 15, HAND + LOAD))
    assert "not watching" in station.call("set_load", HandOverLoad, **hand).message
    station.drive(moving(15, 27, HAND + LOAD))
    station.await_event("calibration")
    station.trickle(moving(27, 60, HAND + LOAD))

    assert "Nothing offers" in station.call("set_load", HandOverLoad, **hand).message
    driver = MockDriver(station.node, SetLoad)
    assert "end effector" in station.call("set_load", HandOverLoad).message
    assert station.call("set_load", HandOverLoad, dry_run=True, **hand).success
    assert not driver.requests
    refusal = station.call("set_load", HandOverLoad, **hand)
    assert not refusal.success and "command exception error" in refusal.message

    file = rig.folder / "hand.yaml"
    file.write_text("mass: 0.7\ncom: [-0.01, 0, 0.03]\ninertia: [0.001, 0.002, 0.0015]\n")
    arguments = ("set-load", "--end-effector", file, "--json", "--ros-args", "-r", "__ns:=/cell")
    refused = rig.simgap(*arguments)
    assert rig.end_of(refused) == 2
    assert "command exception error" in refused.stderr and not refused.stdout
    driver.idle = True
    command = rig.simgap(*arguments)
    assert rig.end_of(command) == 0

    request = driver.requests[-1]
    assert request.mass == json.loads(command.stdout)["load"]["mass"]
    assert request.mass == pytest.approx(LOAD[0], rel=0.02)
    assert request.center_of_mass == pytest.approx(inertia.centre_of_mass(LOAD), abs=0.005)
    assert request.load_inertia.reshape(3, 3) == pytest.approx(request.load_inertia.reshape(3, 3).T)


def test_frankas_configured_load_is_compared_and_its_mode_pauses(rig):
    franka = pytest.importorskip("franka_msgs.msg", reason="Franka's messages are not installed")
    station = rig.station()
    driver = MockDriver(station.node, pytest.importorskip("franka_msgs.srv").SetLoad)
    driver.idle = True
    state = franka.FrankaRobotState(robot_mode=franka.FrankaRobotState.ROBOT_MODE_MOVE)
    state.inertia_ee.inertia = state.inertia_total.inertia = inertia_message(HAND)
    publisher = station.node.create_publisher(
        franka.FrankaRobotState, "franka_robot_state_broadcaster/robot_state", 1
    )
    station.node.create_timer(0.05, lambda: publisher.publish(state))
    station.watching()
    station.drive(moving(11, 13))
    station.drive(moving(13, 27, HAND + LOAD))
    station.trickle(moving(27, 60, HAND + LOAD))

    def warned(status):
        return any("configured for" in warning for warning in status.warnings)

    station.await_status(warned)
    assert station.call("set_load", HandOverLoad).success
    assert driver.requests[0].mass == pytest.approx(LOAD[0], rel=0.02)

    state.inertia_total.inertia = inertia_message(HAND + LOAD)
    state.robot_mode = state.ROBOT_MODE_GUIDING
    station.await_status(lambda status: status.state == "paused" and not warned(status))


def test_the_cell_demo_serves_its_page_ends_with_a_report_and_leaves_no_trace(rig):
    station, output = rig.station(), rig.folder / "out"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("--speed", 20, "--json", "--output", output, "--web-port", port)
    demo = rig.simgap("demo", "--story", "cell", *options)
    rig.until(lambda: "carry" in demo.stderr)
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as page:
        page.request("GET", "/status.json")
        assert {"state", "payload", "alarms"} <= json.load(page.getresponse()).keys()

    assert rig.end_of(demo) == 0

    result, duration = json.loads(demo.stdout), STORIES["cell"].duration
    assert (result["samples"], result["dropped"]) == (duration * 1000, 0)
    told = {kind: [e for e in result["events"] if e["kind"] == kind] for kind in EVENT_KINDS}
    truth = cell_scene(station.arm, 1, duration)
    masses = [part.mass for part in truth.parts]
    assert [event["mass"] for event in told["carry"]] == pytest.approx(masses, rel=0.04, abs=0.04)
    forces = [np.linalg.norm(each.force) for each in truth.contacts if each.end < duration]
    assert [event["peak_force"] for event in told["contact"]] == pytest.approx(forces, abs=3.0)
    assert not told["alarm"] + told["calibration"] + told["unexplained"]
    assert {"calibration.json", "twin.xml", "twin.urdf", "report.html"} <= {
        path.name for path in output.iterdir()
    }
    assert not demo.members()
    assert not station.heard[topics.STATUS]  # it kept out of the domain that it was started in
    assert not (rig.folder / "ros" / "simgap").exists()


def test_ctrl_c_ends_the_demo_while_it_starts(rig):
    demo = rig.simgap("demo")
    rig.until(lambda: any("nodes.monitor" in command for command in demo.members().values()))
    assert rig.stop(demo, signal.SIGINT) in (0, 1)
    assert not demo.members()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--robot", "nonesuch"], "nonesuch"),
        (["--robot", "fr3", "--ros-args", "-p", "grace_time:=-3"], "grace_time"),
        (["--robot", "fr3", "--ros-args", "-p", "oops"], "oops"),
    ],
)
def test_run_refuses_unusable_input_with_one_message(rig, arguments, named):
    run = rig.simgap("run", *arguments)
    assert rig.end_of(run) == 2
    assert named in run.stderr and run.stderr.count("simgap:") == 1
    assert not run.members()


def test_status_without_a_monitor_says_so_and_imports_nothing_slow(rig):
    status = rig.simgap("status", environment={"PYTHONPROFILEIMPORTTIME": "1"})
    assert rig.end_of(status) == 2
    assert "No monitor is running" in status.stderr
    assert not {"pinocchio", "scipy", "mujoco", "simgap_ros.model.arm"} & set(status.stderr.split())
