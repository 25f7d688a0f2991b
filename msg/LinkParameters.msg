# One link of the twin, with all that is fixed to it.
string name  # in the model
string group  # link1, link2, ...
geometry_msgs/Inertia inertia  # in the link's frame; the tensor is about the centre of mass
float64 mass_change  # kg, against the commissioned arm
diagnostic_msgs/KeyValue[] extra  # later additions
