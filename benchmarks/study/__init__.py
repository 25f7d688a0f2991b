"""The SAPC study of Park, Lee, Park and Kim (2026), rerun with their method and with ours."""

import os

# The matrices are small, so BLAS threads only fight over the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
