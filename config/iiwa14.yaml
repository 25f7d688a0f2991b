# The monitor's parameters for a KUKA LBR iiwa 14 under lbr_fri_ros2_stack.
# Copy this file and pass it as params_file. docs/ros.md lists every parameter.
/**:
  ros__parameters:
    robot: iiwa14
    torque: link  # the joint sensors sit behind the gears
    # Empty listens on /lbr/joint_states, or on joint_states inside a namespace.
    topic: ""
    # What the flange carries at commissioning: bare, a tool file, or empty to estimate it.
    # A media flange counts as mounted.
    mounted: ""
