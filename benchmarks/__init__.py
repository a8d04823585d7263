"""Measurements behind the docs. Run each from the project's root as `python -m benchmarks.NAME`."""

import os

# Ratios are taken on one thread. BLAS reads these when NumPy is first imported.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
