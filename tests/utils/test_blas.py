"""threadpoolctl limits only the libraries that it knows by name, and says nothing of the others."""

from importlib.metadata import files
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  (it loads NumPy's BLAS and SciPy's)
from threadpoolctl import threadpool_info


@pytest.mark.parametrize("package", ["numpy", "scipy"])
def test_threadpoolctl_finds_the_blas_in_the_wheel(package):
    shipped = {file.name for file in files(package) or () if file.match("lib*openblas*")}
    if not shipped:
        pytest.skip(f"This build of {package} ships no OpenBLAS.")
    assert shipped <= {Path(library["filepath"]).name for library in threadpool_info() if library["user_api"] == "blas"}
