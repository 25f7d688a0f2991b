"""The book of alarms. Each gets a number, exactly one closing event, and stays open until seen."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import replace

from simgap_ros.monitoring.events import Event, OpenAlarm
from simgap_ros.monitoring.twin_history import TwinHistory

_MOST_ENDED = 50  # that stay open; the history keeps older ones


class AlarmBook:
    def __init__(self, history: TwinHistory) -> None:
        self._history = history

    @property
    def open(self) -> tuple[OpenAlarm, ...]:
        return self._history.attention.alarms

    @property
    def ongoing(self) -> list[int]:
        return [alarm.alarm_id for alarm in self.open if not alarm.ended_by]

    def enter(self, event: Event) -> Event:
        number = self._history.attention.raised + 1
        cause = event.details.get("cause", "task" if "task" in event.details else "")
        alarm = OpenAlarm(number, time.time(), event.message, event.advice, cause)
        self._history.attend(alarms=(*self.open, alarm), raised=number)
        return replace(event, alarm_id=number)

    def close(self, event: Event, standing: Collection[int] = ()) -> Event:
        """The event ends every alarm but those whose changes are still `standing`."""
        ending = tuple(number for number in self.ongoing if number not in standing)
        if not ending:
            return event
        seen, alarms = self._history.attention.seen, []
        needs_nobody = event.kind in ("contact", "carry", "acknowledged")
        usual = "Check that the change was meant, then run simgap acknowledge."
        usual += " If it was not, mend the arm or run simgap rollback." * (
            event.kind == "calibration"
        )
        for alarm in self.open:
            if alarm.alarm_id not in ending:
                alarms.append(alarm)
            elif not needs_nobody and alarm.alarm_id not in seen:
                advice = alarm.advice if alarm.cause == "task" else usual
                alarms.append(
                    replace(alarm, ended_by=event.kind, outcome=event.message, advice=advice)
                )
        stale = [alarm for alarm in alarms if alarm.ended_by][:-_MOST_ENDED]
        self._history.attend(
            alarms=tuple(alarm for alarm in alarms if alarm not in stale),
            seen=tuple(number for number in seen if number not in ending),
        )
        return replace(event, closes=ending)

    def advise(self, numbers: Collection[int], advice: str) -> None:
        """More is known of these alarms, and so of what to do."""
        alarms = (replace(a, advice=advice) if a.alarm_id in numbers else a for a in self.open)
        self._history.attend(alarms=tuple(alarms))

    def reword(self, numbers: Collection[int], message: str) -> None:
        """More is known of what has changed. A task's alarm has said that already."""
        known = [a for a in self.open if a.alarm_id in numbers and a.cause != "task"]
        if known:
            alarms = (replace(a, message=message) if a in known else a for a in self.open)
            self._history.attend(alarms=tuple(alarms))

    def acknowledge(self) -> int:
        """Somebody has seen them all. Returns how many were new to them."""
        unseen = len(self.open) - len(self._history.attention.seen)
        going_on = tuple(alarm for alarm in self.open if not alarm.ended_by)
        self._history.attend(alarms=going_on, seen=tuple(self.ongoing))
        return unseen
