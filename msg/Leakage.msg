# How far each quantity can move, among physically valid arms, with no torque changing.
# These are not confidence intervals: more data do not narrow them.
std_msgs/Header header
uint32 calibration_id
Interval payload_mass  # kg
Interval[] intervals  # every quantity, the payload's mass among them
diagnostic_msgs/KeyValue[] extra  # later additions
