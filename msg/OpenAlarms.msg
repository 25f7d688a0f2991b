# The alarms that still need somebody, oldest first. They outlast a restart of the monitor.
std_msgs/Header header
OpenAlarm[] alarms
diagnostic_msgs/KeyValue[] extra  # later additions
