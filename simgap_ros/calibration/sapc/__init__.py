"""SAPC: sparse, physically grouped calibration."""
