"""Faults of the data that only a fit finds, and that a live monitor waits out."""

from simgap_ros.errors import FitError, SignalError


class LoadChangedError(SignalError, FitError):
    """One fit must not average two loads."""


class GuidedError(SignalError, FitError):
    """A hand leads the arm, and has not yet let go in enough poses."""
