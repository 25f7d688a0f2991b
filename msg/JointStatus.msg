# One joint as the Kalman twin tracks it, in N m.
string name
float64 residual_rms
float64 noise  # the innovations' expected standard deviation
float64 whiteness  # their lag-1 correlation, without unit
float64 offset_drift  # against the adopted twin
float64 friction_drift
diagnostic_msgs/KeyValue[] extra  # later additions
