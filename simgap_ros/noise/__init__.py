"""What a row of torques holds beyond the twin's coefficients."""
