"""What the monitor and the calibration cost, each beside a baseline from the same run."""
