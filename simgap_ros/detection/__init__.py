"""Find jumps: the e-detector on the Kalman twin's innovations."""
