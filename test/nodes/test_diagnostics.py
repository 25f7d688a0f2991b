"""Diagnostics over real topics, held to the rules of rqt."""

import ast
import json
from dataclasses import replace

import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from display_cases import (
    ARM,
    CONFIG,
    JOINTS,
    LINK_6,
    WATCHING,
    with_tool,
)

from simgap_ros.monitoring.events import OpenAlarm, Status
from simgap_ros.nodes.monitor.diagnostics import DiagnosticsPublisher
from simgap_ros.nodes.monitor.health import HealthChecks, InputHealth, Level, verdict
from simgap_ros.nodes.support import topics

FLOWING = InputHealth("/joint_states", samples=1000, rate=1000.0, silence=0.01)
ALARM = OpenAlarm(3, 1.7e9, "The torques have left the twin.", "Look at the wrist.")


def test_both_rqt_monitors_get_every_arm_until_a_real_aggregator_runs(rig):
    rqt, flat, trees = rig.node("rqt"), [], []
    rqt.create_subscription(DiagnosticArray, "diagnostics", flat.append, 10)  # reliable, as rqt's
    rqt.create_subscription(DiagnosticArray, "/diagnostics_agg", trees.append, 10)
    left, right = (
        DiagnosticsPublisher(rig.node("simgap_monitor", side)) for side in ("left", "right")
    )

    sent = []

    def publish():
        sent.append(len(trees))
        left.publish(HealthChecks().run(WATCHING, FLOWING, ARM, with_tool()), "fr3")
        right.publish(HealthChecks().run(WATCHING, replace(FLOWING, silence=9.0), ARM, None), "fr3")

    rqt.create_timer(0.1, publish)
    rig.until(lambda: len(trees) > 3)
    parts = ["Input", "Auditor", "Calibrator", *(f"Joint {number}" for number in range(1, 8))]
    levels = {status.name: status.level for array in flat for status in array.status}
    assert levels.keys() == {
        f"simgap {side}: {part}" for side in ("left", "right") for part in parts
    }
    assert {levels[f"simgap left: {part}"] for part in parts} == {DiagnosticStatus.OK}
    for array in trees[-2:]:
        tree = {status.name: status.level for status in array.status}
        assert len(tree) == 2 + 2 * len(parts)
        # rqt_robot_monitor prunes an entry whose parent is not in the same message.
        assert all(name.rpartition("/")[0] in ("", *tree) for name in tree)
        assert tree["/simgap left"] == DiagnosticStatus.OK
        assert tree["/simgap right"] == tree["/simgap right/Input"] == DiagnosticStatus.ERROR

    rig.node("analyzers").create_publisher(DiagnosticArray, "/diagnostics_agg", 10)
    rig.until(lambda: sent[-10:] == [len(trees)] * 10)  # ten rounds without a tree


def drifted(**drift):
    return replace(WATCHING, joints=(JOINTS[0], replace(JOINTS[1], **drift), *JOINTS[2:]))


@pytest.mark.parametrize(
    ("status", "health", "name", "level", "advice"),
    [
        (
            Status("waiting", "No samples."),
            InputHealth("/js"),
            "Input",
            Level.WARN,
            "Start the driver",
        ),
        (WATCHING, replace(FLOWING, silence=5.0), "Input", Level.ERROR, "Check the driver"),
        (WATCHING, replace(FLOWING, silence=5.0), "Auditor", Level.STALE, "not being watched"),
        (WATCHING, replace(FLOWING, dropped=100), "Input", Level.WARN, "lost"),
        (WATCHING, replace(FLOWING, warnings=("Overloaded.",)), "Input", Level.WARN, "Overloaded."),
        (Status("unexplained", "Look at it."), FLOWING, "Auditor", Level.ERROR, "Look at it."),
        (
            replace(WATCHING, broken_assumptions=("Noisy.",)),
            FLOWING,
            "Auditor",
            Level.WARN,
            "Noisy.",
        ),
        (replace(WATCHING, calibrator="absent"), FLOWING, "Calibrator", Level.ERROR, "Start the"),
        (drifted(wear=0.57, worn=True), FLOWING, "Joint 2", Level.WARN, "0.57 N m more"),
        (replace(WATCHING, provisional=True), FLOWING, "Auditor", Level.WARN, "Move the arm"),
        (
            replace(WATCHING, alarms=(replace(ALARM, ended_by="calibration"),)),
            FLOWING,
            "Auditor",
            Level.WARN,
            ALARM.advice,
        ),
        (drifted(offset_drift=-2.0), FLOWING, "Joint 2", Level.WARN, "torque sensor"),
        (drifted(friction_drift=2.0), FLOWING, "Joint 2", Level.WARN, "inspected"),
        (
            replace(WATCHING, state="suspect", suspects=("link7",), alarms=(ALARM,)),
            FLOWING,
            "Joint 7",
            Level.WARN,
            "load",
        ),
    ],
)
def test_a_fault_has_its_level_and_says_what_to_do(status, health, name, level, advice):
    (check,) = (
        check for check in HealthChecks().run(status, health, ARM, None) if check.name == name
    )
    assert check.level == level
    assert advice in check.message


@pytest.mark.parametrize(
    "status",
    [
        replace(WATCHING, notes=("The torque's sign is inverted, which is compensated.",)),
        replace(WATCHING, tolerated=("a pull of 9 N on link 7",)),
        replace(WATCHING, state="suspect", suspects=("link7",)),  # a routine part
        drifted(wear=0.57),  # and acknowledged
    ],
    ids=["notes", "tolerance", "routine", "wear"],
)
def test_what_needs_nobody_is_green_and_still_told(status):
    checks = HealthChecks().run(status, FLOWING, ARM, with_tool())
    assert verdict(checks) == Level.OK
    assert all(text[1:] in str(checks[1].values) for text in (*status.notes, *status.tolerated))


def test_a_flagged_twin_warns_with_its_next_step():
    calibration = with_tool(flagged=True, ties=(LINK_6,), next_step="Weigh it.")
    check = HealthChecks().run(WATCHING, FLOWING, ARM, calibration)[2]
    assert check.level == Level.WARN
    assert check.message.endswith("Weigh it.")


def test_the_perspective_plots_numbers_that_the_monitor_publishes():
    manager = json.loads((CONFIG / "simgap.perspective").read_text())["groups"]["pluginmanager"]
    running = ast.literal_eval(manager["keys"]["running-plugins"]["repr"])
    assert {"rqt_runtime_monitor/RuntimeMonitor", "rqt_robot_monitor/RobotMonitor"} < running.keys()
    for number in running["rqt_plot/Plot"]:
        settings = manager["groups"][f"plugin__rqt_plot__Plot__{number}"]["groups"]["plugin"]
        for curve in ast.literal_eval(settings["keys"]["topics"]["repr"]):
            topic, _, field = curve[1:].rpartition("/")
            name, indexed, _ = field.partition("[")
            kind = topics.OUTPUTS[topic][0].get_fields_and_field_types()[name]
            assert kind == ("sequence<double>" if indexed else "double")
