# The adopted twin.
std_msgs/Header header  # frame_id is the flange
uint32 calibration_id  # counts the adopted twins
string method  # commissioning, sapc, known_tool, declared or edit
LinkParameters[] links
JointParameters[] joints
string[] support  # the groups that differ from the commissioned arm
Tie[] ties
bool flagged  # the payload cannot be trusted
bool verified  # the twin won on data that it had not seen
bool confirmed  # motion has shown that it still fits, since the start or the last gap
Load payload  # the last link's whole change against the commissioned arm
Load flange_load  # all that the bare flange carries
string tool  # the library's name for the flange load, if it has one
string[] notes
string next_step
diagnostic_msgs/KeyValue[] extra  # later additions
