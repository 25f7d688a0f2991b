# A range of values of one named quantity, in SI units. An unbounded end is infinite.
string name
float64 low
float64 high
