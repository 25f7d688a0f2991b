"""Standing changes that the owner has accepted. Each is tracked as before, and blunts nothing."""

from __future__ import annotations

import numpy as np

from simgap_ros.estimation.belief import Term
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import endings, phrases
from simgap_ros.monitoring.labels import Label
from simgap_ros.monitoring.memory import AcceptedChange
from simgap_ros.monitoring.watch import Watch
from simgap_ros.tracking.changes import Change


class AcceptedChanges:
    def __init__(self, watch: Watch) -> None:
        """Each stored one may have changed or gone meanwhile, so its size is in doubt again."""
        self._watch, self._tracker = watch, watch.tracker
        library = self._tracker.library
        for each in watch.history.attention.tolerances:
            named = (
                c for c in library.causes if (c.model.name, c.group) == (each.kind, each.group)
            )
            cause, width = next(named, library.any_torque), len(each.mean)
            columns = np.array(each.columns or cause.columns[:width], int)
            if columns.max(initial=0) >= library.size:
                continue  # it was stored for another kind of torque sensor
            change = Change(None, self._tracker.belief, suspects=(cause.group,), cause=cause)
            change.term, change.lasted = Term(columns, each.drift, None, change.is_external), True
            covariance = each.covariance.reshape(width, width)[: len(columns), : len(columns)]
            mean = each.mean[: len(columns)]
            doubt = covariance + np.outer(mean, mean) * (not change.is_load)
            self._tracker.stand(change, Gaussian(mean, doubt))
            watch.labels[change] = Label(accepted=True)
        self._stored = [change.term for change in self._accepted]

    def accept(self) -> list[Change]:
        """What has been told as unexplained or undecided, or waits as a candidate."""
        watch, tracker = self._watch, self._tracker
        label = None if tracker.open is None else watch.label(tracker.open.change)
        if label is not None and (label.undecided or label.unexplained):
            tracker.settle()
            endings.conclude(watch)
        offered = watch.offer.changes if watch.offer else frozenset()
        labels = {change: watch.label(change) for change in tracker.changes}
        told = [
            change
            for change, label in labels.items()
            if not label.accepted and (label.unexplained or label.undecided or change in offered)
        ]
        for change in told:
            labels[change].accepted = True
        watch.offer = None
        self.store()
        return told

    def withdraw(self) -> None:
        """Those that still stand raise their alarms again."""
        for change in self._accepted:
            self._watch.labels[change] = Label(self._watch.now)
        self.store()

    def store(self) -> None:
        changes = self._accepted
        if [change.term for change in changes] != self._stored:
            self._stored = [change.term for change in changes]
            self._watch.history.attend(tolerances=tuple(map(_as_stored, changes)))

    @property
    def _accepted(self) -> list[Change]:
        return [change for change in self._tracker.changes if self._watch.label(change).accepted]


def _as_stored(change: Change) -> AcceptedChange:
    cause, (mean, covariance) = change.cause, change.weights
    assert cause is not None
    columns = tuple(change.term.columns.tolist())
    named = phrases.accepted(change), cause.model.name, cause.group
    return AcceptedChange(*named, mean, covariance.ravel(), columns, change.term.drift)
