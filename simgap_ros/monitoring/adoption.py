"""How a verified twin becomes the adopted one: at once, or when its owner accepts it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.errors import RefusedError
from simgap_ros.monitoring import endings, phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.watch import Offer, Watch
from simgap_ros.tracking.changes import Change
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise


def propose(watch: Watch, offer: Offer) -> None:
    """Adopt a verified twin, or have it wait. What was not declared is an alarm first."""
    declared = watch.task.is_met_by(offer.calibration) or offer.calibration.method == "declared"
    changes = [change for change in watch.tracker.changes if change in offer.changes]
    told = any(watch.label(change).alarms for change in changes)
    for change in changes:
        if not told and (not change.is_load or watch.task.expected is None):
            watch.raise_alarm(change)
            told = True
    watch.task.pending &= not declared
    if watch.settings.auto_adopt and not watch.history.attention.ask_first:
        adopt(watch, offer)
        return
    watch.offer, calibration = offer, offer.calibration
    message = f"A verified candidate waits to be accepted. {phrases.adoption(calibration)}"
    watch.events.append(
        Event(watch.now, "candidate", message, calibration=calibration, advice=phrases.ACCEPT)
    )
    for label in map(watch.label, changes):
        label.due = np.inf if declared or told else label.due
        watch.alarms.advise(label.alarms, phrases.ACCEPT)


def accept(watch: Watch) -> None:
    offer = watch.offer
    assert offer is not None
    others = (change for change in watch.active if change not in offer.changes)
    if not all(change.is_external or watch.is_passing(change) for change in others):
        raise RefusedError(
            "The arm has changed again since the candidate.", "Wait for the next one."
        )
    adopt(watch, offer)


def adopt(watch: Watch, offer: Offer) -> None:
    tracker, history, old = watch.tracker, watch.history, watch.history.adopted
    candidate, layout = _on_present_twin(watch, offer.calibration), old.twin.arm.layout
    changes = [change for change in tracker.changes if change in offer.changes]
    if candidate.is_fitted:
        is_tool = not any(change.grew for change in changes)
        adopted = history.adopt_fit(candidate, offer.refinement, is_tool)
    else:
        adopted = history.adopt(candidate, offer.refinement)
    unchecked = watch.slow.deviation(tracker.anchor)
    tracker.adopt(adopted, changes, offer.refinement)
    watch.offer, labels = None, [watch.forget(change) for change in changes]
    if layout.last_link in adopted.selected:
        step = (adopted.twin.payload - old.twin.payload)[0]
        _note_load(watch, changes, step)
        watch.inherited = [] if adopted.verified else watch.inherited
        if candidate.method == "weigh":
            watch.slow.load_was_weighed()
        elif watch.slow.in_doubt or not adopted.verified:
            mass = abs(unchecked.mass) + unchecked.spread + abs(step) * (not adopted.verified)
            watch.slow.doubt_the_load(tracker.recent[-1], 0.0, mass)
    if watch.task.is_met_by(adopted):
        watch.load_was_declared()
    elif watch.task.expected is not None and changes and not labels[0].alarms:
        watch.labels[changes[0]] = labels[0]  # the task may yet declare it, within the grace time
    onset = changes[0].onset if changes else None
    message, advice = phrases.adoption(adopted), adopted.next_step * adopted.flagged
    watch.tell(Event(watch.now, "calibration", message, onset, calibration=adopted, advice=advice))


def _on_present_twin(watch: Watch, candidate: Calibration) -> Calibration:
    """The baseline, and the groups that it did not refit, may have moved on since its fit."""
    adopted, layout = watch.history.adopted, candidate.twin.arm.layout
    columns = layout.columns(*candidate.selected)
    change, covariance = adopted.twin.change.copy(), adopted.covariance.copy()
    change[columns] = candidate.twin.change[columns]
    if np.array_equal(change, candidate.twin.change):
        return replace(candidate, twin=replace(candidate.twin, baseline=adopted.twin.baseline))
    covariance[columns] = covariance[:, columns] = 0.0
    covariance[np.ix_(columns, columns)] = candidate.covariance[np.ix_(columns, columns)]
    lift = (candidate if layout.last_link in candidate.selected else adopted).payload.lift
    merged = summarise(adopted.twin.with_change(change), covariance, watch.settings, lift=lift)
    return replace(merged, verified=candidate.verified, selected=candidate.selected)


def _note_load(watch: Watch, changes: list[Change], step: float) -> None:
    """The adopted load has changed by so many kg."""
    loads = [change for change in changes if change.is_load and change.onset is not None]
    if loads and step > 0.0:
        watch.tracker.part = None if loads[0].origin or loads[0].grew else loads[0]
    elif changes:
        endings.put_down(watch, step, changes[0].onset or watch.now)
