"""Every error that the package raises on purpose."""

NOT_PASSED = 1  # the exit status of a command whose verdict is not the one asked for
UNUSABLE_INPUT = 2  # and of a process that one of these errors has ended


class SimgapError(Exception):
    """A failure with a known cause, and what the user can do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class InputError(SimgapError):
    """A setting, an argument or a hand-written file cannot be used."""


class ModelError(InputError):
    """The robot model cannot be used."""


class LogError(InputError):
    """A bag or a table cannot be read."""


class SignalError(InputError):
    """The joint signals lack what a calibration needs."""


class StateError(SimgapError):
    """A stored file cannot be read or written."""


class FitError(SimgapError):
    """A fit has no solution that can be trusted."""


class InstallError(SimgapError):
    """A dependency is missing, or belongs to another ROS distribution."""


class RefusedError(SimgapError):
    """A request does not apply in the present state."""


class WorkerError(SimgapError):
    """A process that shared the work has died, or has no room for its results."""
