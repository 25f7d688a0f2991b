"""The monitor node's loop, for programs that have their own source of samples."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simgap_ros.api.baseline import Baseline, unchanged
from simgap_ros.api.data import logs_of, raw_samples, warn
from simgap_ros.errors import RefusedError
from simgap_ros.logs.log import Log
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring.events import Event, Status, TracePoint
from simgap_ros.playback import play
from simgap_ros.session import Session
from simgap_ros.settings import Settings
from simgap_ros.signals.intake import Intake
from simgap_ros.store import library
from simgap_ros.store.episode import Declaration
from simgap_ros.tools.driver_load import DriverLoad, load_for_driver
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import Tool


class Monitor:
    """Watches one stream of samples or one log. Each method returns the events that it caused.

    Given only an arm, it commissions on its first samples. With a `state` folder it resumes from
    that, and keeps its twins, tools and history there until it is closed. Fits run inside `feed`,
    so do not call that from a control loop's own thread.
    """

    def __init__(
        self,
        start: Baseline | Arm,
        *,
        settings: Settings | None = None,
        tools: Sequence[Tool] = (),
        state: str | Path | None = None,
    ) -> None:
        twin = unchanged(start)
        known: library.Tools = ()
        for tool in tools:
            known = library.added(known, tool)
        folder = None if state is None else Path(state)
        self._session = Session(
            twin.arm, settings or Settings(), folder, twin.baseline, tools=known
        )
        self._arm, self._loop, self._intake = twin.arm, self._session.loop, Intake(twin.arm)
        self._ended = False

    @property
    def status(self) -> Status:
        return self._loop.status()

    @property
    def calibration(self) -> Calibration | None:
        """The adopted twin; None until the arm is commissioned."""
        return self._loop.adopted

    @property
    def tools(self) -> tuple[Tool, ...]:
        """Those given or stored, and each payload that has been verified."""
        return self._loop.memory().tools

    @property
    def warnings(self) -> tuple[str, ...]:
        """What is wrong with the samples that are fed, or with the state folder."""
        fault = [self._intake.fault] if self._intake.fault else []
        return (*fault, *self._intake.warnings, *self._session.problems)

    def feed(self, time: ArrayLike, position: ArrayLike, torque: ArrayLike) -> list[Event]:
        """One sample or many, in s, rad and N m. How they are batched changes nothing."""
        self._refuse_if(self._ended)
        return self._session.feed(self._intake.push(raw_samples(self._arm, time, position, torque)))

    def replay(
        self, log: str | Path | Log, declarations: Iterable[tuple[float, str | Tool]] = ()
    ) -> list[Event]:
        """Watch a whole log. Each declaration is seconds since its first sample, and a tool."""
        self._refuse_if(self._ended or self._intake.samples > 0)
        (opened,), self._ended = logs_of([log]), True
        due = [Declaration(*each) for each in declarations]
        steps = play(self._session, opened.samples(self._arm), due)
        events = [event for step in steps for event in step]
        warn(opened.warnings)
        return events

    def declare(self, tool: str | Tool) -> list[Event]:
        """Say all that the flange carries from now on: a tool, a known one's name, or "bare"."""
        return self._session.handle(self._loop.declare(tool))

    def add_tool(self, tool: Tool) -> list[Event]:
        """Put a tool into the library, to be recognised."""
        return self._set_tools(library.added(self.tools, tool))

    def name_tool(self, old: str, new: str) -> list[Event]:
        """Rename one of the library's tools."""
        return self._set_tools(library.renamed(self.tools, old, new))

    def forget_tool(self, name: str) -> list[Event]:
        """Take a tool out of the library."""
        return self._set_tools(library.forgotten(self.tools, name))

    def pause(self, paused: bool = True) -> list[Event]:
        """Stop or resume auditing, around intended contact. Paused samples enter no fit."""
        return self._session.handle(self._loop.pause(paused))

    def recalibrate(self) -> list[Event]:
        """Fit the coming motion, whatever the auditor thinks."""
        return self._session.handle(self._loop.recalibrate())

    def accept(self) -> list[Event]:
        """Adopt the waiting candidate. Without one, say that a load which ties is a tool."""
        return self._session.handle(self._loop.accept())

    def rollback(self) -> list[Event]:
        """Return to the twin before."""
        return self._session.handle(self._loop.rollback())

    def recommission(self) -> list[Event]:
        """Learn a new baseline from the coming samples."""
        return self._session.handle(self._loop.recommission())

    def acknowledge(self) -> list[Event]:
        """Mark the open alarms as seen, and live with the wear and with what is unexplained."""
        return self._session.handle(self._loop.acknowledge())

    def withdraw(self) -> list[Event]:
        """End every tolerance that `acknowledge` began."""
        return self._session.handle(self._loop.withdraw())

    def weigh(self) -> list[Event]:
        """Weigh the load in the coming motion, on your word that nothing else has changed."""
        return self._session.handle(self._loop.weigh())

    def take_trace(self) -> list[TracePoint]:
        """The running estimates since the last call, twenty a second: load, wrench and torques."""
        return self._loop.take_trace()

    def driver_load(self, end_effector: Tool | None) -> DriverLoad:
        """The figures for Franka's `setLoad`, given the end effector that it has configured.

        Raises `RefusedError` whenever the node would refuse. Nothing is sent anywhere.
        """
        if self._intake.fault:
            raise RefusedError("The monitor is not watching but waiting.", self._intake.fault)
        configured = np.zeros(10) if end_effector is None else end_effector.parameters
        return load_for_driver(self._loop.settled_twin(), configured)

    def close(self) -> None:
        """Finish the history and release the state folder."""
        self._ended = True
        self._session.close()
        warn(self._session.problems)

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _set_tools(self, tools: library.Tools) -> list[Event]:
        return self._session.handle(self._loop.set_tools(tools))

    @staticmethod
    def _refuse_if(used: bool) -> None:
        if used:
            raise RefusedError(
                "This monitor is closed, or has watched another run.",
                "Make one for each run. A state folder carries the twin from one to the next.",
            )
