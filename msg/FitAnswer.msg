# The calibrator's answer to the FitRequest with the same run and number.
std_msgs/Header header
uint32 calibration_id
string run
uint64 number
uint8[] data  # the candidate twin; empty when the fit failed
string failure  # why it failed
diagnostic_msgs/KeyValue[] extra  # later additions
