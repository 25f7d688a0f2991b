"""The loop as a plain object: samples in, events out, with time taken from the samples alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simgap_ros.arrays import Array
from simgap_ros.calibration.commissioning.first_twin import Mounted
from simgap_ros.errors import InputError, RefusedError
from simgap_ros.model.arm import Arm
from simgap_ros.monitoring import adoption, phrases
from simgap_ros.monitoring.by_hand import ByHand
from simgap_ros.monitoring.events import Event, Status, TracePoint
from simgap_ros.monitoring.exchange import Answer, Calibrator, solve
from simgap_ros.monitoring.making import Maker
from simgap_ros.monitoring.memory import Memory
from simgap_ros.monitoring.run import Run
from simgap_ros.monitoring.states import State
from simgap_ros.monitoring.stream import Stream
from simgap_ros.monitoring.wrenches import Wrenches
from simgap_ros.settings import LIVE_SETTINGS, Settings
from simgap_ros.signals.conditioning import Conditioning
from simgap_ros.signals.samples import Samples
from simgap_ros.tracking.recognition import known_loads
from simgap_ros.twin.doubts import as_tool
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.tool import COMMISSIONED, Tool, same_load
from simgap_ros.twin.twin import Nuisance, Twin

_SLICE = 5.0  # s of samples handled at once, which bounds the rows in memory


class Loop:
    """`mounted` is what the flange carries at commissioning; None has it estimated.

    `calibrator` either returns its answer, or returns None and has it `deliver`ed later.
    """

    def __init__(
        self,
        arm: Arm,
        settings: Settings,
        memory: Memory | None = None,
        mounted: Array | None = None,
        calibrator: Calibrator = solve,
    ) -> None:
        self._stream = stream = Stream(
            arm, settings, memory or Memory(), Mounted(mounted), calibrator
        )
        self._history, self._task, self._by_hand = stream.history, stream.task, ByHand(stream)
        self._paused = self._driver_paused = False

    @property
    def settings(self) -> Settings:
        return self._stream.settings

    @property
    def adopted(self) -> Calibration | None:
        return self._history.memory.adopted

    @property
    def declared(self) -> Tool | None:
        """What the task last said that the flange carries."""
        return self._task.expected

    @property
    def revision(self) -> int:
        """Rises whenever the twins or the tools of `memory()` should be saved."""
        return self._history.revision

    def memory(self) -> Memory:
        return self._history.memory

    def feed(self, samples: Samples) -> list[Event]:
        """After a `SignalError` the loop waits, and tries again on the samples that follow."""
        if not len(samples):
            return []
        self._driver_paused = samples.paused is not None and bool(samples.paused[-1])
        if self._paused:
            samples = replace(samples, paused=np.ones(len(samples), bool))
        events: list[Event] = []
        while samples.time[-1] >= samples.time[0] + _SLICE:
            cut = int(np.searchsorted(samples.time, samples.time[0] + _SLICE))
            events, samples = events + self._by_hand.feed(samples[:cut]), samples[cut:]
        return events + self._by_hand.feed(samples)

    def finish(self) -> list[Event]:
        """A log has ended: say so if a change was still being worked out."""
        return self._by_hand.finish() + self._stream.finish()

    def deliver(self, answer: Answer) -> None:
        self._stream.dispatcher.deliver(answer)

    def status(self) -> Status:
        stream, status, hint = self._stream, self._stream.status(), self._by_hand.hint
        state, message = status.state, status.message
        if self._is_paused:
            who = "on request" if self._paused else "by the driver's mode"
            state, message = State.PAUSED.value, f"Auditing is paused {who}."
        return replace(
            status,
            state=state,
            message=hint if hint and status.state != State.WAITING.value else message,
            calibrator=stream.dispatcher.state,
            alarms=stream.alarms.open,
            tolerated=tuple(each.message for each in self._history.attention.tolerances),
        )

    def settled_twin(self) -> Calibration:
        """The adopted twin, provided that nothing says that the arm has since changed."""
        status = self.status()
        if self.adopted is None or status.state != State.WATCHING.value:
            raise RefusedError(f"The monitor is not watching but {status.state}.", status.message)
        if not status.confirmed:
            raise RefusedError(
                "The load is unconfirmed: it may not be the adopted one just now.", status.message
            )
        return self.adopted

    def take_trace(self) -> list[TracePoint]:
        return self._stream.estimates.take_trace()

    def take_wrenches(self) -> Wrenches | None:
        self._stream.make_cells()
        return self._stream.estimates.take_wrenches()

    def skip_estimates(self) -> None:
        """Before the first samples: nobody will ask for the load or the wrench, which take time."""
        self._stream.estimates.wanted = False

    def make_rows_with(self, maker: Maker) -> None:
        """Before the first samples. If its rows come late, `catch_up` before any command."""
        self._stream.maker = maker

    def catch_up(self) -> list[Event]:
        return self._stream.catch_up()

    def hurry_to(self, listener: Callable[[Sequence[Event]], None]) -> None:
        """It is called before each block, and with a block's events before `feed` returns them.

        A block that shows a change takes a while, and so does storing its events.
        """
        self._stream.listener = listener

    def load_estimate(self) -> tuple[Array, float] | None:
        """The flange load now, with any part: ten parameters, and the mass's deviation."""
        payload = self._stream.estimates.payload
        if self._stream.run is None or payload is None:
            return None
        twin = self._history.twin
        return twin.flange_load - twin.payload + payload.mean, payload.spread

    def nuisance(self) -> Nuisance | None:
        """The offsets and drifts to add to the adopted twin, as free motion last showed them."""
        run = self._stream.run
        return None if run is None else run.tracker.zero.belief.nuisance(self._history.twin)

    def recent_samples(self, start: float, end: float) -> Samples | None:
        return self._stream.ring.between(start, end)

    def pause(self, paused: bool) -> list[Event]:
        self._paused = paused
        return []

    def configure(self, settings: Settings) -> list[Event]:
        """Take over the settings that may change while the monitor runs."""
        changed = {k: v for k, v in vars(settings).items() if v != getattr(self.settings, k)}
        if fixed := changed.keys() - {*LIVE_SETTINGS}:
            raise InputError(f"{', '.join(sorted(fixed))} cannot change now.", "Restart to set it.")
        if not changed:
            return []
        self._stream.settings = settings
        if self._stream.run is not None:
            self._stream.run.tracker.configure(settings)
        text = ", ".join(f"{name} is now {value!r}" for name, value in changed.items())
        details = {name: str(value) for name, value in changed.items()}
        return [Event(self._time, "configured", f"The setting {text}.", details=details)]

    def recalibrate(self) -> list[Event]:
        """Fit the coming motion against the adopted twin, whatever the auditor thinks."""
        self._run().fits.ask(tool_only=False)
        return self._run().take_events()

    def weigh(self) -> list[Event]:
        """The same, on the owner's word that nothing but the flange's load has changed."""
        if self._is_paused:
            raise RefusedError(
                "Nothing is weighed while the monitor is paused.", "Resume it first."
            )
        self._run().fits.ask(tool_only=True)
        self._by_hand.gather(self._history.baseline.conditioning, weighing=True)
        return self._run().take_events()

    def cancel(self) -> list[Event]:
        """Give up a weighing or a fit that was asked for."""
        if self._stream.run is not None:
            self._stream.run.fits.asked = None
        self._by_hand.stop_weighing()
        return []

    def accept(self) -> list[Event]:
        """Adopt the waiting candidate. Without one, take the word that a tied load is a tool."""
        if self._stream.run is not None and self._stream.run.watch.offer is not None:
            adoption.accept(self._run().watch)
            return self._run().take_events()
        if events := self._settle_tie():
            return events
        raise RefusedError("No candidate is waiting.", "Recalibrate, or wait for one.")

    def acknowledge(self) -> list[Event]:
        """Somebody has seen the alarms, and accepts the wear and whatever stands unexplained."""
        seen, run = self._stream.alarms.acknowledge(), self._stream.run and self._run()
        parts = [f"{seen} alarm{'s are' if seen > 1 else ' is'} acknowledged."] * bool(seen)
        accepted = run.accepted.accept() if run else []
        parts += map(phrases.accepted, accepted)
        if run and any(joint.worn for joint in self.status().joints):
            self._history.attend(
                wear=tuple(run.slow.wear.friction(self._history.twin.change).tolist())
            )
            parts.append("The wear so far is accepted.")
        if not parts:
            raise RefusedError("No alarm is open.", "There is nothing to acknowledge.")
        event = Event(
            self._time, "acknowledged", " ".join(parts), accepted[0].onset if accepted else None
        )
        if not run:
            return [event]
        run.watch.tell(event)
        return run.take_events()

    def withdraw(self) -> list[Event]:
        """Take back every acceptance, so that what still stands raises an alarm again."""
        if not self._history.attention.tolerances:
            raise RefusedError("No change is accepted.", "There is nothing to withdraw.")
        if self._stream.run is not None:
            self._run().accepted.withdraw()
        self._history.attend(tolerances=())
        return [Event(self._time, "configured", "No change is accepted any longer.")]

    def rollback(self) -> list[Event]:
        if self._stream.commissioning:
            raise RefusedError("There is no earlier twin to return to.", "Commission anew instead.")
        adopted = self._history.roll_back()
        message = "Back at the twin before; the next candidate will wait to be accepted."
        event = self._stream.alarms.close(
            Event(self._time, "rollback", message, calibration=adopted)
        )
        self._stream.restart()
        return [event]

    def recommission(self) -> list[Event]:
        self._stream.recommission()
        self._by_hand.gather(Conditioning())
        return []

    def declare(self, tool: str | Tool) -> list[Event]:
        """Say what the flange carries from now on: all of it, by name or by inertia."""
        tool = self._named(tool) if isinstance(tool, str) else tool
        held = self.adopted is not None and same_load(tool, as_tool(self.adopted))
        self._task.declare(tool, self._time, held)
        message = f"The task declares '{tool.name}'."
        events = [Event(self._time, "declared", message, details={"tool": tool.name})]
        if held and self._stream.run is not None:
            self._run().watch.load_was_declared()
        return events + (self._settle_tie() if held else [])

    def set_tools(self, tools: Sequence[Tool]) -> list[Event]:
        self._history.set_tools(tools)
        return []

    def _settle_tie(self) -> list[Event]:
        settled = self.adopted and self._history.settle_tie()
        if settled is None:
            return []
        message = f"The load is a tool, on its owner's word. {phrases.adoption(settled)}"
        return [Event(self._time, "calibration", message, calibration=settled)]

    @property
    def _is_paused(self) -> bool:
        return self._paused or self._driver_paused

    def _named(self, name: str) -> Tool:
        twin = Twin.unchanged(self._stream.arm) if self.adopted is None else self.adopted.twin
        loads = {tool.name: tool for tool in (*known_loads(twin, ()), *self.memory().tools)}
        if name not in loads:
            names = ", ".join(known for known in loads if known != COMMISSIONED)
            raise RefusedError(
                f"No tool is called '{name}'.", f"Declare one of {names}, or add it."
            )
        return loads[name]

    def _run(self) -> Run:
        """For a command, whose events bear the newest sample's time."""
        if (run := self._stream.run) is None:
            raise RefusedError("The arm is not being watched yet.", self._stream.status().message)
        run.watch.now = self._time
        return run

    @property
    def _time(self) -> float:
        return self._stream.time
