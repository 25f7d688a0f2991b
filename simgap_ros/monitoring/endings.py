"""How a change ends without a new twin: as a contact, a carried part, or nothing at all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.monitoring import phrases
from simgap_ros.monitoring.events import Event
from simgap_ros.monitoring.labels import Label
from simgap_ros.monitoring.watch import Watch
from simgap_ros.tracking.changes import Change, Contact
from simgap_ros.tracking.open_change import GRASP_FORCE
from simgap_ros.tracking.settling import Settlement


def conclude(watch: Watch) -> None:
    """Tell what the tracker has settled."""
    settlements, watch.tracker.settlements = watch.tracker.settlements, []
    for settlement in settlements:
        if settlement.opened is not None:
            watch.judge(settlement.opened)
        _conclude(watch, settlement)


def put_down(watch: Watch, mass: float, end: float) -> None:
    """The load has changed by so many kg. If an adopted part has gone, that was a carry."""
    tracker, part = watch.tracker, watch.tracker.part
    if part is not None and mass < -part.mass / 2.0:
        tracker.part = None
        if tracker.may_pass(part):
            watch.tell(phrases.carry(watch.now, part, end, watch.accuracy))


def _conclude(watch: Watch, settlement: Settlement) -> None:
    change = None if settlement.opened is None else settlement.opened.change
    label = Label() if change is None else watch.label(change)
    for other in settlement.came[1:]:
        watch.labels[other] = replace(label, alarms=list(label.alarms))
    if settlement.revised is not None and change is not None:
        _revised(watch, settlement.revised, change, label)
    for gone in settlement.gone:
        _went(watch, gone, settlement)
    if change is None:
        return
    if settlement.contact is not None and not label.unproven:
        weight = sum(abs(each.mass) for each in (*settlement.gone, *settlement.came))
        weight *= float(np.linalg.norm(watch.history.twin.arm.gravity))
        hard = not weight or settlement.contact.force > 1.5 * weight + 2.0 * GRASP_FORCE
        if hard and change not in settlement.came:
            _alarm_unless_routine(watch, change, "contact")
        _touched(watch, change, settlement.contact, settlement.end)
    elif not (settlement.came or settlement.revised) and {*label.alarms} & {*watch.alarms.ongoing}:
        watch.tell(Event(watch.now, "confirmed", phrases.NOT_CONFIRMED, change.onset))
    # Touches and parts shift the joints' friction, so among them a change of it takes a fit.
    for each in filter(None, (*settlement.came, settlement.revised)):
        if each.is_friction and not watch.label(each).alarms:
            watch.label(each).unproven |= bool(settlement.contact or watch.settings.routine)
    if change not in settlement.came:
        watch.forget(change)
    elif change.is_load:
        watch.alarms.reword(label.alarms, phrases.standing(change))


def _revised(watch: Watch, elder: Change, change: Change, label: Label) -> None:
    """A load that changes again is confirmed, and is no longer the one that was accepted."""
    own = watch.label(elder)
    own.alarms += label.alarms
    own.unproven &= label.unproven and not elder.is_load
    if own.accepted and (label.alarms or elder.is_load):
        own.accepted, own.alarms, own.unexplained, own.undecided = False, label.alarms, "", False
    if watch.offer is not None and elder in watch.offer.changes and elder.is_load:
        watch.offer = None


def _went(watch: Watch, change: Change, settlement: Settlement) -> None:
    label, faded = watch.label(change), settlement.faded
    if change.is_external and not label.unproven:
        _alarm_unless_routine(watch, change, "contact")
        _touched(watch, change, change.peak, settlement.end)
    elif (
        change.is_load
        and (change.lifted or not faded)
        and change.onset is not None
        and _was_a_part(change)
    ):
        _alarm_unless_routine(watch, change, "parts")
        watch.tell(phrases.carry(watch.now, change, settlement.end, watch.accuracy))
    elif label.alarms or label.accepted:
        message = phrases.NOT_CONFIRMED if faded and not label.accepted else phrases.GONE
        watch.tell(Event(watch.now, "confirmed", message, change.onset))
    watch.forget(change)


def _was_a_part(change: Change) -> bool:
    load = change.lifted or change.load
    return bool(load.mean[0] > 2.0 * load.spread) and not change.origin


def _touched(watch: Watch, change: Change, contact: Contact, end: float) -> None:
    watch.last_touch = end, contact.torque
    watch.tell(phrases.contact(watch.now, change, contact))


def _alarm_unless_routine(watch: Watch, change: Change, need: str) -> None:
    """Where only some things are routine, another may be over before it was sorted out."""
    routine, label = watch.settings.routine, watch.label(change)
    if routine and need not in routine and not (label.accepted or label.unproven):
        watch.raise_alarm(change)
