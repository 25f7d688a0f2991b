"""The MuJoCo stand-in arm: motions, the controller, the plant, its sensors and its faults."""
