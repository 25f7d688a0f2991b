# Another support that explains the data as well as the adopted one.
string[] support
float64 payload_mass  # kg, if this support is the true one
diagnostic_msgs/KeyValue[] extra  # later additions
