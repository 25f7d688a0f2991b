# One joint of the twin.
string name  # in the model
string group  # joint1, joint2, ...
string[] terms  # coulomb, viscous, stribeck, quadratic, offset, armature
float64[] values  # by term, in N m, rad and s
float64[] changes  # by term, against the commissioned arm
diagnostic_msgs/KeyValue[] extra  # later additions
