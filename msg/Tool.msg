# A known load: all that the bare flange carries, in the flange frame.
string name
geometry_msgs/Inertia inertia  # the tensor is about the centre of mass
string origin  # given or measured
diagnostic_msgs/KeyValue[] extra  # later additions
