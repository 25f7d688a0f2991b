"""The Kalman twin, the auditor and the loop that joins them to SAPC."""
