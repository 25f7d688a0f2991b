# A body on the flange, in the flange frame.
geometry_msgs/Inertia inertia  # the tensor is about the centre of mass
Interval[] confidence  # 95 %, given the support: mass, com_x, com_y, com_z, ixx, ..., iyz
string[] undetermined  # those of them that the motion hid
diagnostic_msgs/KeyValue[] extra  # later additions
