"""How a change ends without a new twin: as a contact, a carried part, or nothing at all."""

from __future__ import annotations

from collections.abc import Collection

from simgap_ros.estimation.causes import BODILY, Cause, Kind
from simgap_ros.explanation.segment import LEAST_MOTION
from simgap_ros.explanation.settling import Settlement
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.concerns import Concern
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.watch import Touch, Watch
from simgap_ros.twin.priors import accuracy_covariance
from simgap_ros.twin.result import Calibration

_GRASP_FORCE = 8.0  # N beyond a part's own weight that picking it up may take
_SLIGHT_PULL = 0.3  # of a weight
_GRAVITY = 9.81  # m/s²


def settled(watch: Watch, settlements: Collection[Settlement]) -> None:
    for settlement in settlements:
        _conclude(watch, settlement)


def dismiss(watch: Watch, causes: Collection[Cause]) -> None:
    """They have gone unnoticed; or are so faint that the Kalman twin takes them up as drift.

    Beside a force it takes up nothing, since they may be no more than that force's own misfit.
    """
    belief = watch.tracker.belief
    causes = [cause for cause in causes if cause.kind is not Kind.RESTLESS]
    forced = any(c.kind not in BODILY and c not in causes for c in watch.tracker.causes)
    for cause in causes:
        # A friction cannot go unnoticed in motion, so the arm's own has moved to cancel it.
        plain = cause.kind is not Kind.FRICTION
        plain &= watch.tracker.evidence(cause) > watch.tracker.threshold
        gone = forced or (plain and not watch.concern_of(cause).awaits)
        belief = belief.without([cause]) if gone else belief.absorbing(cause)
    watch.tracker.resume(belief)
    for cause in causes:
        concern = watch.release(cause)
        if not concern.causes and (concern.alarm is not None or concern.tolerated):
            _not_borne_out(watch, concern)


def left_unseen(watch: Watch, causes: Collection[Cause], fit: Calibration, end: float) -> None:
    watch.tracker.resume(watch.tracker.belief.without(causes))
    onsets = [watch.release(cause).onset for cause in causes]
    if onsets:
        _carried(watch, min(onsets), end, load_between(watch.history.adopted, fit))


def put_down(watch: Watch, change: float, end: float) -> None:
    """The load has changed by so many kg. If an adopted part has gone, that was a carry."""
    part = watch.part
    if part is not None and change < -0.5 * part.load.mean[0]:
        watch.part = None
        if end - part.onset <= watch.settings.longest_hold:
            _carried(watch, part.onset, end, part.load)


def _conclude(watch: Watch, settlement: Settlement) -> None:
    departure, came = settlement.departure, settlement.came
    concern = watch.concern_of(departure)
    concern.note_peak(*departure.peaks(watch.tracker.usual_noise))
    concern.departure, concern.causes = None, list(came)
    for cause, load in sorted(settlement.gone.items(), key=lambda c: c[0].kind not in BODILY):
        others = {*watch.concern_of(cause).causes} - {cause}
        if others & {*settlement.gone}:  # they came together and went together: one contact
            watch.release(cause)
        else:
            _went(watch, cause, load, settlement)
    loads = [*settlement.gone.values(), *came.values()]
    weight = _GRAVITY * sum(abs(load.mean[0]) for load in loads)
    weighed = all(cause.kind is Kind.LOAD for cause in (*settlement.gone, *came))
    hard = departure.segments > 1 and concern.peak_force > 1.5 * weight + _GRASP_FORCE
    touched = hard or not loads
    if weighed and touched and departure.is_loud and not settlement.merged:
        _touched(watch, concern, settlement.end)
    elif not came and concern.alarm in watch.alarms.ongoing:
        _not_borne_out(watch, concern)
    if concern.is_touch and (tool := _tool_behind(watch, concern.peak_force)):
        tool.causes += concern.causes
        concern.causes = []
    if not concern.causes:
        watch.concerns.remove(concern)


def _tool_behind(watch: Watch, force: float) -> Concern | None:
    """A slight pull on a load that is still being weighed is the rest of that load's hose."""
    for concern in watch.active:
        lasting = (cause for cause in concern.causes if not watch.is_passing(cause))
        weight = _GRAVITY * abs(sum(map(watch.tracker.anchor.mass, lasting)))
        if force < _SLIGHT_PULL * weight and not concern.unexplained:
            return concern
    return None


def _went(watch: Watch, cause: Cause, load: Gaussian, settlement: Settlement) -> None:
    concern, end = watch.release(cause), settlement.end
    rest = [each for each in settlement.came if each.onset == cause.onset]
    if rest:  # part of it stays, and so does its alarm
        heir = watch.concern_of(rest[0])
        heir.alarm = concern.alarm if heir.alarm is None else heir.alarm
        if cause.kind is not Kind.LOAD:
            heir.continue_from(concern)
            return
        left = settlement.came[rest[0]].mean[0]
        if abs(left) > 0.5 * abs(load.mean[0]):
            return
        load.covariance[0, 0] += (left / 2.0) ** 2  # it may have come with the part
    moved = watch.tracker.recent[-1].motion - concern.motion >= LEAST_MOTION
    lasted = end - cause.onset > watch.settings.longest_hold
    if cause.kind is Kind.LOAD and load.mean[0] > 2.0 * load.spread and moved and not lasted:
        _alarm_unless_routine(watch, concern, "parts")
        _carried(watch, cause.onset, end, load)
    elif cause.kind not in BODILY or (cause.kind is Kind.LOAD and not lasted):
        _touched(watch, concern, end)
    elif concern.alarm is not None or concern.tolerated:
        message = f"The change from {cause.onset:.2f} s has gone; the twin agrees again."
        watch.tell(Event(watch.now, "confirmed", message, cause.onset))


def _carried(watch: Watch, onset: float, end: float, load: Gaussian) -> None:
    doubt = accuracy_covariance(load.mean, watch.settings.sensor_accuracy)
    watch.tell(phrases.carry(watch.now, onset, end, Gaussian(load.mean, load.covariance + doubt)))


def _touched(watch: Watch, concern: Concern, end: float) -> None:
    if concern.awaits:
        return
    watch.last_touch = Touch(end, concern.peak)
    if not concern.causes:
        _alarm_unless_routine(watch, concern, "contact")
    watch.tell(phrases.contact(watch.now, concern))


def _alarm_unless_routine(watch: Watch, concern: Concern, need: str) -> None:
    """Where only some things are routine, another may be over before it was sorted out."""
    routine = watch.settings.routine
    if routine and need not in routine and not (concern.tolerated or concern.awaits):
        watch.raise_alarm(concern)


def _not_borne_out(watch: Watch, concern: Concern) -> None:
    message = "Further motion did not bear the change out; the twin stays."
    watch.tell(Event(watch.now, "confirmed", message, concern.onset))


def load_between(old: Calibration, new: Calibration) -> Gaussian:
    arm, last = new.twin.arm, new.twin.arm.layout.link(-1)
    doubt = arm.link_to_flange @ new.covariance[last, last] @ arm.link_to_flange.T
    return Gaussian(new.twin.payload - old.twin.payload, doubt)
