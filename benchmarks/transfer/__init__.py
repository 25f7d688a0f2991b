"""From a calibration into other models: export, randomisation and paired trials."""
