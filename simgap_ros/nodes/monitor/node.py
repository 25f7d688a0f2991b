"""The monitor: it drives the loop with a driver's joint states, and publishes what comes of it."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import replace

from rclpy.node import Node
from std_msgs.msg import Header, String

from simgap_ros.errors import ModelError, RefusedError
from simgap_ros.logs.driver_settings import driver_warnings, topic_warnings
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Status
from simgap_ros.monitoring.exchange import Answer, Request
from simgap_ros.nodes.monitor.calibrator_link import CalibratorLink
from simgap_ros.nodes.monitor.commands import Command, offer_commands
from simgap_ros.nodes.monitor.diagnostics import DiagnosticsPublisher, InputHealth
from simgap_ros.nodes.monitor.driver_state import DriverState
from simgap_ros.nodes.monitor.handover import Handover
from simgap_ros.nodes.monitor.notices import Notices
from simgap_ros.nodes.monitor.outputs import Outputs
from simgap_ros.nodes.monitor.parameters import declare_monitor
from simgap_ros.nodes.monitor.source import SILENCE, JointSource
from simgap_ros.nodes.monitor.transcript import Transcript
from simgap_ros.nodes.monitor.watch import Watch
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import DRAIN_PERIOD
from simgap_ros.nodes.support.messages import status_message
from simgap_ros.nodes.support.process import run_node
from simgap_ros.nodes.support.scheduling import defer_to_the_driver
from simgap_ros.session import Session
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import RawSamples
from simgap_ros.tools.driver_load import compare_load
from simgap_ros.twin.result import Calibration

# In wall seconds.
_STATUS_PERIOD = 0.2
_CHORE_PERIOD = 1.0
_FAST_STATUS = 0.3  # s of samples after which a status goes out anyway, in a fast replay
_EARLY_BATCHES = 250  # kept while the model is still on its way


class Monitor(Node):
    def __init__(self) -> None:
        super().__init__("simgap_monitor")
        self._given = given = declare_monitor(self)
        arm = given.robot.load() if given.robot.robot else None
        self._transcript, self._outputs = Transcript(given.output), Outputs(self)
        self._link = CalibratorLink(self, self._deliver)
        self._notices = Notices(self.get_logger())
        self._watch = None if arm is None else self._open(arm)
        self._model_fault = ""
        self._driver_warnings: list[str] = []
        self._load_warning: str | None = None
        self._source = JointSource(self, given.joint_topics, given.torque_topic)
        self._driver = DriverState(self, given.state_topics)
        self._diagnostics = DiagnosticsPublisher(self)
        self._handover = Handover(
            self, given.set_load_service, self._current_twin, self._driver.end_effector
        )
        offer_commands(self, self._execute)
        self.create_subscription(String, given.description_topic, self._describe, topics.LATCHED)
        self._batches: deque[RawSamples] = deque(maxlen=_EARLY_BATCHES)
        self._status_due = self._chores_due = 0.0
        self._started = time.monotonic()

    def step(self) -> float:
        eventful = self._drain()
        self._handover.tick()
        now = time.monotonic()
        if eventful or now >= self._status_due:
            self._status_due = now + _STATUS_PERIOD
            self._source.review()
            status = self._publish_status()
            if now >= self._chores_due:
                self._chores_due = now + _CHORE_PERIOD
                self._do_chores(status)
        return DRAIN_PERIOD

    def close(self) -> None:
        if (watch := self._watch) is None:
            return
        self._drain()
        watch.session.close()
        # The report tells where the loop stood, whether or not the driver was stopped first.
        warnings = self._publish_status().warnings
        status = replace(watch.status, warnings=warnings)
        self._notices.show(watch.session.problems)
        self._transcript.finish(watch.arm, watch.loop.adopted, status, *self._counts())

    def _open(self, arm: Arm) -> Watch:
        given = self._given
        folder = given.state_folder(self.get_namespace(), arm)
        intake = Intake(arm, given.joints)
        session = Session(arm, given.settings, folder, given.baseline, self._request_fit)
        if folder is not None:
            start = "It commissions first." if session.loop.adopted is None else "It has a twin."
            self.get_logger().info(f"The {arm.name}'s state is kept in {folder}. {start}")
        return Watch(arm, intake, session, self._outputs, self._transcript, self._now)

    def _describe(self, message: String) -> None:
        self._driver_warnings = driver_warnings(message.data)
        if self._given.robot.robot:
            return
        try:
            arm, self._model_fault = self._given.robot.read(message.data), ""
        except ModelError as error:
            self._model_fault = f"The robot_description cannot be used. {error}"
            return
        if self._watch is None:
            self._watch = self._open(arm)
        elif arm.fingerprint != self._watch.arm.fingerprint:
            self._model_fault = (
                "The robot_description has changed, and the first one is still in use. "
                "Restart the monitor to take the new one."
            )

    def _drain(self) -> bool:
        """Feed what has arrived to the loop. True if that calls for a status at once."""
        self._driver.poll()
        self._batches.extend(map(self._driver.with_mode, self._source.take()))
        if (watch := self._watch) is None:
            return False
        events = watch.events
        while self._batches:
            watch.consume(self._batches.popleft())
        return watch.events != events or watch.unreported > _FAST_STATUS

    def _execute(self, command: Command) -> str:
        watch = self._require_watch()
        self._drain()  # a command takes effect after all that was published before it
        events = watch.session.handle(command(watch.loop))
        watch.tell(events)
        status = self._publish_status()
        return " ".join(event.message for event in events) or status.message

    def _request_fit(self, request: Request) -> None:
        self._link.send(request, self._require_watch().calibration_id)
        self._status_due = 0.0

    def _deliver(self, answer: Answer) -> None:
        self._require_watch().loop.deliver(answer)
        self._status_due = 0.0

    def _current_twin(self) -> Calibration:
        """The loop's settled twin, unless samples have stopped, which only the node can know."""
        watch = self._require_watch()
        self._drain()
        if (status := self._publish_status()).state == "waiting":
            raise RefusedError("The monitor is not watching but waiting.", status.message)
        return watch.loop.settled_twin()

    def _require_watch(self) -> Watch:
        if self._watch is None:
            raise RefusedError("The monitor has no model yet.", self._no_model())
        return self._watch

    def _no_model(self) -> str:
        topic = self.resolve_topic_name(self._given.description_topic)
        return self._model_fault or f"Publish the model on {topic}, or set the parameter robot."

    def _publish_status(self) -> Status:
        watch, status = self._watch, self._status()
        header = Header(stamp=self.get_clock().now().to_msg())
        message = status_message(header, status, () if watch is None else watch.arm.joint_names)
        message.samples, message.dropped = self._counts()
        message.overloaded = self._source.overloaded
        if watch is not None:
            message.calibration_id, message.rate = watch.calibration_id, float(watch.intake.rate)
        self._outputs.status(message)
        return status

    def _status(self) -> Status:
        """The loop's status, corrected by what only the node can know."""
        watch, fault = self._watch, self._source.absence()
        if watch is None:
            status = Status("waiting", f"There is no model. {self._no_model()}")
            status = replace(status, warnings=(fault,) if fault else ())
        else:
            watch.refresh()
            status = watch.status
            if fault := fault or watch.fault:
                status = replace(status, state="waiting", message=fault)
        return replace(
            status,
            calibrator=status.calibrator if self._link.present else "absent",
            warnings=tuple(
                dict.fromkeys([*status.warnings, *self._input_warnings(), *self._other_warnings()])
            ),
        )

    def _input_warnings(self) -> list[str]:
        warnings = [*self._source.warnings(), *self._driver.warnings, *self._driver_warnings]
        if (watch := self._watch) is not None:
            warnings += watch.intake.warnings
            warnings += topic_warnings(self._source.topic, watch.intake.rate, watch.intake.names)
        return warnings

    def _other_warnings(self) -> list[str]:
        if (watch := self._watch) is None:
            return []
        others = filter(None, (self._model_fault, self._load_warning))
        return [*watch.arm.warnings, *watch.session.problems, *others]

    def _do_chores(self, status: Status) -> None:
        self._driver.review()
        self._handover.review()
        watch, source = self._watch, self._source
        arm = adopted = None
        if watch is not None:
            watch.tell(watch.session.handle([]))
            arm, adopted = watch.arm, watch.loop.adopted
        total, self._load_warning = self._driver.total_load(), None
        if adopted is not None and total is not None and status.state == "watching":
            self._load_warning = compare_load(adopted, total, self._given.settings)
        health = InputHealth(
            source.topic,
            *self._counts(),
            rate=0.0 if watch is None else watch.intake.rate,
            silence=source.silence,
            warnings=tuple(self._input_warnings()),
        )
        self._diagnostics.publish(status, health, arm, adopted)
        no_model = watch is None and time.monotonic() - self._started > SILENCE
        stuck = no_model or source.absence() or (watch is not None and watch.fault)
        self._notices.show([status.message, *status.warnings] if stuck else status.warnings)

    def _counts(self) -> tuple[int, int]:
        """The samples received and those dropped, so far."""
        if self._watch is None:
            return 0, 0
        return self._watch.intake.samples, self._watch.intake.dropped + self._source.lost

    def _now(self) -> float:
        return float(self.get_clock().now().nanoseconds) * 1e-9


def main() -> None:
    defer_to_the_driver()
    run_node(Monitor)
