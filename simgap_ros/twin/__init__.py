"""The values that every layer shares: a twin, a tool, a calibration, and their priors."""
