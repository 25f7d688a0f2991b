"""Standing changes that the owner has accepted. Each stays a cause, and blunts nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from simgap_ros.estimation.causes import Cause, Kind
from simgap_ros.gaussian import Gaussian
from simgap_ros.monitoring import endings
from simgap_ros.monitoring.concerns import Concern
from simgap_ros.monitoring.memory import Tolerance
from simgap_ros.monitoring.watch import Watch
from simgap_ros.twin.twin import Noise

_NAMES = {
    Kind.LOAD: "A load on the flange",
    Kind.LINK: "A mass on {}",
    Kind.FRICTION: "Other friction in {}",
    Kind.PULL: "A pull on the tool",
    Kind.PUSH: "A pull on {}",
    Kind.OFFSET: "A steady torque on {}",
    Kind.GAIN: "A wrong gain of the sensor of {}",
}
_USUAL_MISFIT = 2.0  # times the quick noise, at most, on the real arms at hand


class Tolerances:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._tracker = watch, watch.tracker
        self._stored: list[Cause] = []

    def restore(self) -> None:
        """Each may have changed or gone while nobody watched, so its size is in doubt again."""
        watch, tracker = self._watch, self._tracker
        library = tracker.belief.space.library
        shapes = (*library.shapes, *library.unturned.values(), library.restless, library.everything)
        for each in watch.history.attention.tolerances:
            for shape in shapes:
                named = (shape.kind.value, shape.group) == (each.kind, each.group)
                if named and len(shape.columns) == len(each.mean):
                    cause = Cause(shape, -np.inf)
                    doubt = each.covariance.reshape(len(each.mean), len(each.mean)) + np.outer(
                        each.mean, each.mean
                    )
                    belief = tracker.belief.with_cause(cause, Gaussian(each.mean, doubt))
                    tracker.resume(
                        belief if each.misfit is None else tracker.with_misfit(belief, each.misfit)
                    )
                    concern = watch.take_up(cause, tracker.belief, "")
                    concern.tolerated, concern.unexplained = each.message, "It stood before."
                    concern.suspicion = replace(concern.suspicion, onset=0.0)
                    self._stored.append(cause)

    def accept(self) -> list[Concern]:
        """Tolerate what has been told as unexplained or undecided, or waits as a candidate."""
        watch, tracker = self._watch, self._tracker
        if tracker.departure is not None and watch.concern_of(tracker.departure).undecided:
            endings.settled(watch, tracker.settle())
        offered = watch.offer.causes if watch.offer else frozenset()
        told = [c for c in watch.active if c.unexplained or c.undecided or offered & {*c.causes}]
        for concern in told:
            concern.tolerated = " ".join(map(self._in_words, concern.causes))
        watch.offer = None
        self.store()
        return told

    def withdraw(self) -> int:
        """Those that still stand raise their alarms again."""
        tolerated = self._watch.tolerated
        for concern in tolerated:
            concern.tolerated, concern.unexplained, concern.alarm = "", "", None
            concern.due, concern.awaits = self._watch.now, None
        self.store()
        return len(tolerated)

    def store(self) -> None:
        watch, belief = self._watch, self._tracker.anchor
        causes = [cause for each in watch.tolerated for cause in each.causes]
        if causes != self._stored:
            self._stored = causes
            tolerances = (
                Tolerance(
                    self._in_words(cause),
                    cause.kind.value,
                    cause.shape.group,
                    belief.mean[belief.block(cause)],
                    belief.marginal(belief.block(cause)).covariance.ravel(),
                    belief.noise.misfit if cause.kind is Kind.RESTLESS else None,
                )
                for cause in causes
            )
            watch.history.attend(tolerances=tuple(tolerances))

    def _in_words(self, cause: Cause) -> str:
        belief, newest = self._tracker.anchor, self._tracker.recent
        name = _NAMES.get(cause.kind, "A torque of no known shape").format(cause.shape.group)
        if not newest or cause.kind is Kind.RESTLESS:
            return f"{name} is tolerated."
        block = belief.block(cause)
        torque = (
            np.array([each.matrix[:, belief.columns[block]] for each in newest])
            @ belief.mean[block]
        )
        size = np.sqrt(np.mean(torque**2, axis=0))
        return f"{name}, of about {size.max():.2f} N m on joint {size.argmax() + 1}, is tolerated."


def without_old_tolerance(noise: Noise) -> Noise:
    """Release 0.1 tolerated a change by raising the misfit, and kept no record of what it was."""
    usual = _USUAL_MISFIT * np.hypot(noise.white, noise.disturbance)
    return replace(noise, misfit=np.minimum(noise.misfit, usual))
