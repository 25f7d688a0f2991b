"""The refusals of a fit that a live monitor waits out."""

from simgap_ros.errors import SignalError


class LoadChangedError(SignalError):
    """One fit must not average two loads."""


class GuidedError(SignalError):
    """A hand leads the arm, and has not yet let go in enough poses."""
