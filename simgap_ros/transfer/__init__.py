"""From a calibration to a simulation pipeline: export, randomised twins, and few real trials."""
