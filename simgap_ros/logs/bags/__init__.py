"""ROS 2 and ROS 1 bags."""
