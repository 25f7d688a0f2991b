"""What a driver does to its signals, so that the row builder can undo it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conditioning:
    torque_sign: int = 1
    torque_delay: float = 0.0  # s by which torque comes after position
    torque_lag: float = 0.0  # s, time constant of a first-order low-pass on the torque
    position_scale: float = 1.0  # rad per reported unit
    torque_scale: float = 1.0  # N m per reported unit, where a tool of known mass has settled it

    @property
    def torque_factor(self) -> float:
        return self.torque_sign * self.torque_scale

    @property
    def lateness(self) -> float:
        """By how much the torque comes late in all, in s."""
        return self.torque_delay + self.torque_lag
