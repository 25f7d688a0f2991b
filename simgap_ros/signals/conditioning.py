"""What a driver does to its signals, so that the row builder can undo it."""

from dataclasses import dataclass, replace

from simgap_ros.model.arm import Arm


@dataclass(frozen=True)
class Conditioning:
    torque_sign: int = 1
    torque_delay: float = 0.0  # s by which torque comes after position
    torque_lag: float = 0.0  # s, time constant of a first-order low-pass on the torque
    position_scale: float = 1.0  # rad per reported unit
    torque_scale: float = 1.0  # N m per reported unit, where a tool of known mass has settled it
    tilt: tuple[float, ...] = (0.0, 0.0, 0.0)  # m/s² more gravity, where the base is off level

    def as_mounted(self, arm: Arm) -> Arm:
        """The arm under the gravity that its torques show."""
        return replace(arm, gravity=arm.gravity + self.tilt) if any(self.tilt) else arm

    @property
    def torque_factor(self) -> float:
        return self.torque_sign * self.torque_scale

    @property
    def lateness(self) -> float:
        """By how much the torque comes late in all, in s."""
        return self.torque_delay + self.torque_lag
