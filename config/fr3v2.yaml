# The monitor's parameters for a Franka FR3 of the second revision under franka_ros2.
# Copy this file and pass it as params_file. docs/ros.md lists every parameter.
/**:
  ros__parameters:
    robot: fr3v2
    torque: link  # the joint sensors sit behind the gears
    # Empty listens on franka/joint_states, the driver's 1 kHz stream.
    topic: ""
    # What the flange carries at commissioning: bare, a tool file, or empty to estimate it.
    # With a Franka Hand on, give a tool file of it.
    mounted: ""
