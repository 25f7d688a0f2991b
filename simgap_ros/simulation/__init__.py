"""Stand-in arms: the MuJoCo plant and its faults, the rough arm, and a work cell."""
