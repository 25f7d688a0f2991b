# What the monitor is doing, and how much it can see.
std_msgs/Header header
uint32 calibration_id
string state  # waiting, commissioning, watching, suspect, collecting, verifying, paused, unexplained
string message  # why, and what would move it on
float64 time  # s since the first sample, of the newest sample consumed
uint64 samples  # received so far
uint64 dropped  # lost on the way, or unusable
float64 rate  # Hz
bool overloaded  # samples arrive faster than the monitor takes them
float64 evidence  # natural logarithms; an alarm fires when the evidence reaches the threshold
float64 threshold
string[] suspects  # groups, likeliest first
bool confirmed  # motion has shown that the twin still fits, since the start or the last gap
float64 detectable_mass  # kg, the smallest payload change detectable now
string[] groups
float64[] detectable  # by group, in kg for links and N m for joints
string[] blind  # groups that the present motion cannot see
string[] broken_assumptions  # why the false-alarm promise does not hold now
string calibrator  # idle, working, late, failed or absent
JointStatus[] joints  # empty until commissioned
string[] warnings
diagnostic_msgs/KeyValue[] extra  # later additions
