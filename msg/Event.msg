# Anything that happened. Expect kinds beyond those listed.
std_msgs/Header header  # stamp is that of the newest sample consumed
uint32 calibration_id  # the twin that the event carries, or else the adopted one
float64 time  # s since the first sample
string kind  # commissioned, alarm, contact, calibration, undecided, unexplained, rollback, ...
string message
float64 onset  # s since the first sample; NaN where it does not apply
string[] suspects
float64 evidence  # NaN where it does not apply

bool has_calibration  # the fields from here to the tool are filled in
string[] support
Tie[] ties
bool flagged
Load payload
Load flange_load
string tool

diagnostic_msgs/KeyValue[] extra  # details of this kind of event, and later additions
