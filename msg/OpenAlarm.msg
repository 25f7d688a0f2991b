# An alarm is open until it has ended and, unless a contact or a carry ended it, been acknowledged.
uint64 alarm_id  # as in the `extra` of its Alarm and Event messages
builtin_interfaces/Time raised  # by the wall clock
string message
string advice  # what to do next
string cause  # wear, swap or task; empty for a sudden change
string ended_by  # the kind of its closing event; empty while it goes on
string outcome  # that event's message
diagnostic_msgs/KeyValue[] extra  # later additions
