"""The alarm on real and simulated arms, beside three simpler detectors."""
