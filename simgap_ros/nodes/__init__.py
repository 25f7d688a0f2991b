"""The ROS edge: nodes convert, call and publish, and hold no mathematics."""

import os

# The matrices are small: more BLAS threads would only take cores from the robot's driver.
# NumPy reads these when it is first imported, which in a node's process is after this line.
for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
