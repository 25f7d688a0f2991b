"""Force and held mass for every frame of a robot-learning dataset."""
