"""Name what a residual holds beyond the twin's coefficients."""
