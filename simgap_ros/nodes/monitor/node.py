"""The monitor: it drives the loop with a driver's joint states, and publishes what comes of it."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import replace
from pathlib import Path

from rclpy.node import Node
from std_msgs.msg import Header, String

from simgap_ros.errors import ModelError, RefusedError, StateError
from simgap_ros.logs.driver_settings import topic_warnings
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event, Status
from simgap_ros.monitoring.exchange import Answer, Request
from simgap_ros.nodes.force_sensor.link import SensorLink
from simgap_ros.nodes.monitor.alarm_command import AlarmCommand
from simgap_ros.nodes.monitor.calibrator_link import CalibratorLink
from simgap_ros.nodes.monitor.claim import Claim
from simgap_ros.nodes.monitor.commands import Command, offer_commands
from simgap_ros.nodes.monitor.description import Description
from simgap_ros.nodes.monitor.diagnostics import DiagnosticsPublisher
from simgap_ros.nodes.monitor.driver_state import DriverState
from simgap_ros.nodes.monitor.handover import Handover
from simgap_ros.nodes.monitor.health import Check, HealthChecks, InputHealth, is_alarmed, verdict
from simgap_ros.nodes.monitor.outputs import Outputs
from simgap_ros.nodes.monitor.parameters import declare_monitor, follow_settings
from simgap_ros.nodes.monitor.snapshot import snapshot
from simgap_ros.nodes.monitor.transcript import Notices, Transcript, strict_json
from simgap_ros.nodes.monitor.watch import Watch
from simgap_ros.nodes.support import topics
from simgap_ros.nodes.support.inbox import until_drain
from simgap_ros.nodes.support.messages import pairs, status_message
from simgap_ros.nodes.support.shared_start import SharedStart
from simgap_ros.nodes.support.source import START, JointSource
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.intake import Intake
from simgap_ros.signals.raw import RawSamples
from simgap_ros.store.event_json import event_json
from simgap_ros.store.files import load_calibration
from simgap_ros.store.outbox import BLIND
from simgap_ros.tools.driver_load import compare_load
from simgap_ros.twin.result import Calibration

# In wall seconds.
_STATUS_PERIOD = 0.2
_CHORE_PERIOD = 1.0
# A wake costs far more than its samples do. This adds to an alarm's delay, and stays under a row.
_RELAXED_PERIOD = 0.04
_AFTER_A_WRENCH = 0.0005  # a step follows the sample that completes one, which then waits the least
_FAST_STATUS = 0.3  # s of samples after which a status goes out anyway, in a fast replay
_EARLY_BATCHES = 125  # kept while the model is still on its way
_REPLACED = "The driver's description differs from the preset, and is used in its place."
_CHANGED = (
    "The robot_description has changed, and the first one is still in use. "
    "Restart the monitor with a new state folder to take the new one."
)
_CONFLICT = (
    "The driver's description has other masses or another mounting than the preset that the twin "
    "was commissioned on, so simgap/robot_description repeats it uncorrected. Commission anew, "
    "with a new state folder and no baseline, and the description is used."
)


class Monitor(Node):
    def __init__(self) -> None:
        super().__init__("simgap_monitor")
        self._given = given = declare_monitor(self)
        self._settings, self._folder = given.settings, ""
        self._alarm_command = AlarmCommand(given.alarm_command)
        self._claim = Claim(self, given.robot.robot)
        self._named = given.robot.load() if given.robot.robot else None
        self._transcript = Transcript(given.output, self._notify)
        self._outputs, self._link = Outputs(self), CalibratorLink(self, self._deliver)
        self._notices, self._description = Notices(self.get_logger()), Description()
        self._sensor = SensorLink(self, given.settings.tcp, given.torque_topic)
        self._model_fault = self._load_warning = ""
        self._watch = self._open_named()
        joint_topics = given.joint_topics if self._named is None else given.topics_of(self._named)
        start = SharedStart(self) if given.await_recorder else None
        self._source = JointSource(self, joint_topics, given.torque_topic, start)
        self._driver = DriverState(self, given.state_topics)
        self._health, self._diagnostics = HealthChecks(), DiagnosticsPublisher(self)
        self._checks: list[Check] = []
        self._handover = Handover(
            self, self._set_load_services, self._current_twin, self._driver.end_effector
        )
        offer_commands(self, self._execute)
        follow_settings(self, given.settings, self._configure)
        self.create_subscription(String, given.description_topic, self._describe, topics.LATCHED)
        self._batches: deque[tuple[RawSamples, bool]] = deque(maxlen=_EARLY_BATCHES)
        self._status_due = self._chores_due = 0.0
        self._readers = self._blind_chores = 0
        self._judged: object = None  # what the checks were last made of
        self._model_due = time.monotonic() + START

    def step(self) -> float:
        eventful = self._drain()
        self._handover.tick()
        now, readers = time.monotonic(), self._readers
        self._readers = self._outputs.snapshot_readers  # a new one is a command that is waiting
        if eventful or self._readers > readers or now >= self._status_due:
            self._status_due = now + _STATUS_PERIOD
            self._review_source()
            if now >= self._chores_due:
                self._chores_due, self._judged = now + _CHORE_PERIOD, None
                self._do_chores()
            self._publish_status()
        if self._watch is None or not self._watch.streams_wrench:
            return until_drain(0.0, _RELAXED_PERIOD)
        return until_drain(self._watch.beat + _AFTER_A_WRENCH)

    def close(self) -> None:
        if (watch := self._watch) is None:
            return
        self._drain()
        self._alarm_command.close()
        self._log(watch, self._alarm_command.take_outcomes(watch.status.time))
        watch.session.close()
        # The report tells where the loop stood, whether or not the driver was stopped first.
        last = self._publish_status()
        status = replace(watch.status, warnings=last.warnings, notes=last.notes)
        self._notices.show([*watch.session.problems, *self._alarm_command.warnings])
        health = self._input_health()
        self._transcript.finish(
            watch.arm, watch.loop.adopted, status, health.samples, health.dropped
        )

    def _open_named(self) -> Watch | None:
        """None if the model is yet to come from the driver."""
        if (arm := self._named) is None:
            return None
        try:
            return self._open(arm)
        except StateError:
            folder = self._given.state_folder(self.get_namespace(), arm)
            stored = filter(None, (folder, self._given.baseline))
            if not (arm.preset and any(map(_is_of_a_description, stored))):
                raise
        if folder is not None:
            self._alarm_command.keep_in(folder.expanduser())
        return None

    def _open(self, arm: Arm) -> Watch:
        given, clock = self._given, self.get_clock()
        folder = given.state_folder(self.get_namespace(), self._named or arm)
        intake = Intake(arm, given.joints)
        session = Session(arm, self._settings, folder, given.baseline, self._request_fit)
        if folder is not None:
            self._folder = str(folder.expanduser().absolute())
            self._alarm_command.keep_in(Path(self._folder))
            start = "It commissions first." if session.loop.adopted is None else "It has a twin."
            self.get_logger().info(f"The {arm.name}'s state is kept in {folder}. {start}")
        for alarm in session.loop.status().alarms:
            self.get_logger().warning(
                f"Alarm {alarm.alarm_id} is still open. {alarm.message} {alarm.advice}"
            )
        self._outputs.describe(arm, self._description, session.loop.adopted is not None)
        return Watch(
            arm, intake, session, self._outputs, self._transcript, lambda: clock.now().nanoseconds
        )

    def _describe(self, message: String) -> None:
        try:
            description, self._model_fault = Description.read(message.data), ""
            arm = description.model(self._given.robot, self._named)
        except ModelError as error:
            cause = str(error).replace("with --flange", "with flange, or arms with arm_prefix")
            self._model_fault = f"The robot_description cannot be used. {cause}"
            return
        watch = self._watch
        differs = watch is not None and arm.fingerprint != watch.arm.fingerprint
        if watch is None or (differs and watch.loop.adopted is None):
            self._description = description
            if self._named is not None and arm is not self._named:
                self.get_logger().info(_REPLACED)
            self._start_anew(arm)
            self._source.prefer(self._given.topics_of(arm))
            self._review_source()
        elif differs and watch.arm.preset is None:
            self._model_fault = _CHANGED
        elif description.received != self._description.received:
            self._description = replace(description, conflict=_CONFLICT if differs else "")
            self._outputs.describe(watch.arm, self._description, watch.loop.adopted is not None)

    def _start_anew(self, arm: Arm) -> None:
        if self._watch is not None:
            self._watch.session.close()
        self._watch = self._open(arm)

    def _review_source(self) -> None:
        """Franka's slow topic comes up first. If it was of no use, the next starts the run."""
        topic = self._source.topic
        self._source.review()
        if self._source.topic != topic:
            self._batches.clear()
            if (watch := self._watch) and watch.intake.samples and watch.status.state == "waiting":
                self._start_anew(watch.arm)

    def _set_load_services(self) -> list[str]:
        return self._given.set_load_services(self._watch.intake.names if self._watch else ())

    def _drain(self) -> bool:
        """Feed what has arrived to the loop. True if that calls for a status at once."""
        self._driver.poll()
        self._batches.extend((raw, self._driver.paused) for raw in self._source.take())
        if (watch := self._watch) is None:
            return False
        events = watch.events
        while self._batches:
            watch.consume(*self._batches.popleft())
        return watch.events != events or watch.unreported > _FAST_STATUS

    def _execute(self, command: Command) -> str:
        watch = self._require_watch()
        self._drain()  # a command takes effect after all that was published before it
        events = watch.session.handle(command(watch.loop))
        watch.tell(events)
        status = self._publish_status()
        return " ".join(event.message for event in events) or status.message

    def _configure(self, settings: Settings) -> None:
        if self._watch is not None:
            self._execute(lambda loop: loop.configure(settings))
        self._settings = settings

    def _notify(self, event: Event) -> None:
        assert self._watch is not None
        where = {"robot": self._watch.arm.name, "namespace": self.get_namespace()}
        text = strict_json(event_json(event) | where | {"stamp": time.time()})
        self._alarm_command.run(text, event.alarm_id)

    def _log(self, watch: Watch, events: list[Event]) -> None:
        """Into the history alone. What the session has to add is published."""
        watch.tell([told for told in watch.session.handle(events) if told not in events])

    def _gone_blind(self, watch: Watch) -> list[Event]:
        """Once for each outage that outlasts a round of chores, if there is a twin to watch by."""
        fault = watch.loop.adopted and (self._source.absence() or watch.fault)
        self._blind_chores = self._blind_chores + 1 if fault else 0
        if self._blind_chores != 2:
            return []
        event = Event(watch.status.time, BLIND, f"The arm is not being watched. {fault}")
        self._notify(event)
        return [event]

    def _request_fit(self, request: Request) -> None:
        self._link.send(request, self._require_watch().calibration_id)
        self._status_due = 0.0

    def _deliver(self, answer: Answer) -> None:
        self._require_watch().loop.deliver(answer)
        self._status_due = 0.0

    def _current_twin(self) -> Calibration:
        """The loop's settled twin, unless the node knows a reason to doubt it."""
        watch = self._require_watch()
        self._drain()
        if (status := self._publish_status()).state == "waiting":
            raise RefusedError("The monitor is not watching but waiting.", status.message)
        if self._claim.warning:
            raise RefusedError("Two monitors would answer this request.", self._claim.warning)
        return watch.loop.settled_twin()

    def _require_watch(self) -> Watch:
        if self._watch is None:
            raise RefusedError("The monitor has no model yet.", self._no_model())
        return self._watch

    def _no_model(self) -> str:
        topic = self.resolve_topic_name(self._given.description_topic)
        if self._named is not None and not self._model_fault:
            return f"The stored twin was made for the driver's description. Publish it on {topic}."
        return self._model_fault or f"Publish the model on {topic}, or set the parameter robot."

    def _do_chores(self) -> None:
        for part in (self._claim, self._driver, self._handover, self._alarm_command):
            part.review()
        if (watch := self._watch) is None:
            return
        outcomes = self._alarm_command.take_outcomes(watch.status.time)
        self._log(watch, [*outcomes, *self._gone_blind(watch)])
        adopted, total, self._load_warning = watch.loop.adopted, self._driver.total_load(), ""
        if adopted is not None and total is not None and watch.status.state == "watching":
            self._load_warning = compare_load(adopted, total, self._settings) or ""

    def _publish_status(self) -> Status:
        watch, health = self._watch, self._input_health()
        if watch is not None:
            described, names = self._description.original, watch.intake.names
            self._sensor.update(watch.loop, described, self._source.topic, names)
        status = self._status(health)
        # Once a second, and at once when something has happened.
        if (judged := (status.state, status.alarms, watch and watch.events)) != self._judged:
            self._judged = judged
            self._judge(status, health)
        header = Header(stamp=self.get_clock().now().to_msg())
        message = status_message(header, status, () if watch is None else watch.arm.joint_names)
        message.samples, message.dropped = health.samples, health.dropped
        message.rate, message.overloaded = health.rate, self._source.overloaded
        message.calibration_id = 0 if watch is None else watch.calibration_id
        message.extra = pairs(self._extra(status))
        self._outputs.status(message)
        if self._readers:
            said = snapshot(status, health, self._checks, watch) | {
                "namespace": self.get_namespace(),
                "other_monitors": self._diagnostics.other_monitors(),
                "state_folder": self._folder or None,
                "expect": self._settings.expect,
            }
            self._outputs.snapshot(strict_json(said))
        return status

    def _status(self, health: InputHealth) -> Status:
        """The loop's status, corrected by what only the node can know."""
        watch, fault = self._watch, self._source.absence()
        warnings = [*health.warnings, self._claim.warning, *self._alarm_command.warnings]
        notes = [*self._source.notes(), *self._description.notes]
        if watch is None:
            status = Status("waiting", f"There is no model. {self._no_model()}")
            warnings.insert(0, fault or "")
        else:
            watch.refresh()
            status = watch.status
            if fault := fault or watch.fault:
                status = replace(status, state="waiting", message=fault)
            warnings += [*watch.arm.warnings, *watch.session.problems, self._sensor.warning]
            warnings += [self._model_fault, self._outputs.warning, self._load_warning]
            notes += watch.intake.notes
        return replace(
            status,
            calibrator=status.calibrator if self._link.present else "absent",
            warnings=tuple(dict.fromkeys(filter(None, [*status.warnings, *warnings]))),
            notes=(*status.notes, *notes),
        )

    def _input_health(self) -> InputHealth:
        source = self._source
        warnings = (*source.warnings(), *self._driver.warnings, *self._description.warnings)
        if self._watch is None:
            return InputHealth(source.topic, silence=source.silence, warnings=warnings)
        intake = self._watch.intake
        warnings += (*intake.warnings, *topic_warnings(source.topic, intake.rate, intake.names))
        counts = intake.samples, intake.dropped + source.lost
        return InputHealth(source.topic, *counts, float(intake.rate), source.silence, warnings)

    def _judge(self, status: Status, health: InputHealth) -> None:
        watch = self._watch
        arm, adopted = (None, None) if watch is None else (watch.arm, watch.loop.adopted)
        self._checks = self._health.run(status, health, arm, adopted)
        self._diagnostics.publish(self._checks, "none" if arm is None else arm.name)
        no_model = watch is None and (self._model_fault or time.monotonic() > self._model_due)
        stuck = no_model or self._source.absence() or (watch is not None and watch.fault)
        self._notices.show(
            [status.message, *status.warnings] if stuck else status.warnings, status.notes
        )

    def _extra(self, status: Status) -> dict[str, object]:
        watch = self._watch
        extra: dict[str, object] = {
            "health": verdict(self._checks).word,
            "alarmed": is_alarmed(status),
            "open_alarms": ",".join(str(alarm.alarm_id) for alarm in status.alarms),
            "tolerated": "\n".join(status.tolerated),
            "provisional": status.provisional,
            "expect": self._settings.expect,
            "zeroed": status.zeroed,
        }
        if watch is not None and watch.load is not None:
            extra["load_mass_sd"] = f"{watch.load[1]:.3g}"
        if watch is not None and watch.wrench is not None:
            extra["wrench_reliable"] = watch.wrench[1]
        return extra


def _is_of_a_description(stored: Path) -> bool:
    """Whether this holds a twin whose model is no preset."""
    try:
        return load_calibration(stored).twin.arm.preset is None
    except StateError:
        return False
