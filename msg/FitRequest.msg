# From a monitor to its calibrator, which keeps no state between requests.
std_msgs/Header header
uint32 calibration_id  # the twin that is to be corrected
string run  # tells a restarted monitor's requests from those before
uint64 number
uint8[] data  # model, twin, rows and settings, in a format that names its own version
diagnostic_msgs/KeyValue[] extra  # later additions
