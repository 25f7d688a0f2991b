"""The force on the arm from its joint torques, with its standard deviation."""
