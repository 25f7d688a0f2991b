"""How a verified twin becomes the adopted one: at once, or when its owner accepts it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.errors import RefusedError
from simgap_ros.estimation.causes import BODILY, Kind
from simgap_ros.explanation.restless import UNSTEADY_TIME
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.concerns import Concern
from simgap_ros.monitoring.endings import load_between, put_down
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.watch import AdoptedPart, Offer, Watch
from simgap_ros.twin.doubts import PULLED, with_doubt
from simgap_ros.twin.result import Calibration
from simgap_ros.twin.summary import summarise


def propose(watch: Watch, offer: Offer) -> None:
    """Adopt a verified twin, or have it wait. What was not declared is an alarm first."""
    declared = watch.task.is_met_by(offer.calibration) or offer.calibration.method == "declared"
    for cause in offer.causes:
        concern = watch.concern_of(cause)
        if cause.kind is not Kind.LOAD or (watch.task.expected is None):
            watch.raise_alarm(concern)
    watch.task.pending &= not declared
    if watch.settings.auto_adopt and not watch.history.attention.ask_first:
        adopt(watch, offer)
        return
    watch.offer, calibration = offer, offer.calibration
    message = f"A verified candidate waits to be accepted. {phrases.adoption(calibration)}"
    watch.events.append(
        Event(watch.now, "candidate", message, calibration=calibration, advice=phrases.ACCEPT)
    )
    for cause in offer.causes:
        concern = watch.concern_of(cause)
        concern.due = np.inf if declared else concern.due
        watch.alarms.advise(concern.alarm, phrases.ACCEPT)


def accept(watch: Watch) -> None:
    offer = watch.offer
    assert offer is not None
    if watch.tracker.departure is not None or any(
        cause.kind in BODILY and cause not in offer.causes and not watch.is_passing(cause)
        for concern in watch.active
        for cause in concern.causes
    ):
        raise RefusedError(
            "The arm has changed again since the candidate.", "Wait for the next one."
        )
    adopt(watch, offer)


def adopt(watch: Watch, offer: Offer) -> None:
    tracker, history, old = watch.tracker, watch.history, watch.history.adopted
    candidate, layout = _on_present_twin(watch, offer.calibration), old.twin.arm.layout
    keep = history.adopt_fit if candidate.is_fitted else history.adopt
    adopted = keep(candidate, offer.refinement)
    tracker.adopt(old.twin, adopted, offer.causes, offer.refinement)
    watch.offer = None
    concerns = [watch.release(cause) for cause in offer.causes]
    onset = min((concern.onset for concern in concerns), default=None)
    if layout.last_link in adopted.selected:
        _note_part(watch, old, adopted, onset)
        watch.weighed_at = watch.now if candidate.is_fitted else -np.inf
        watch.inherited = [] if adopted.verified else watch.inherited
    if watch.task.is_met_by(adopted):
        watch.load_was_declared()
    elif watch.task.expected is not None:
        # The task may yet declare it, within the grace time.
        watch.concerns += [c for c in concerns[:1] if c.alarm is None and c not in watch.concerns]
    _announce(watch, adopted, onset)


def doubt_the_load(watch: Watch, concern: Concern) -> None:
    """A lasting force that shows so soon after a load was weighed has been there all along."""
    history = watch.history
    soon = concern.is_touch and abs(concern.onset - watch.weighed_at) < UNSTEADY_TIME
    if soon and history.twin.payload.any() and PULLED not in history.adopted.doubts:
        _announce(watch, history.adopt_fit(with_doubt(history.adopted, PULLED), refinement=True))


def _announce(watch: Watch, adopted: Calibration, onset: float | None = None) -> None:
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
    merged = summarise(adopted.twin.with_change(change), covariance, watch.settings)
    return replace(merged, verified=candidate.verified, selected=candidate.selected)


def _note_part(watch: Watch, old: Calibration, new: Calibration, onset: float | None) -> None:
    change, doubt = load_between(old, new)
    if onset is None:  # the same load, weighed better
        part = watch.part
        watch.part = part and AdoptedPart(part.onset, Gaussian(part.load.mean + change, doubt))
    elif change[0] > 0.0:
        watch.part = AdoptedPart(onset, Gaussian(change, doubt))
    else:
        put_down(watch, change[0], onset)
