# The auditor has fired: the arm no longer agrees with its twin.
std_msgs/Header header  # stamp is that of the deciding sample
uint32 calibration_id  # the twin that was audited
float64 time  # s since the first sample
float64 onset  # likewise, when the change began
string[] suspects  # groups, likeliest first
float64 evidence  # natural logarithms
float64 threshold
string message
diagnostic_msgs/KeyValue[] extra  # later additions
