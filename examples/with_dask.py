"""The same search on a Dask cluster. Needs the `dask` extra."""

from distributed import Client
from joblib import parallel_config

import kcipt_ci

if __name__ == "__main__":
    data = kcipt_ci.datasets.henon_network(500, maps=5).data
    # For a real cluster, pass its scheduler's address instead.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None), parallel_config("dask"):
        print(kcipt_ci.discover(data, max_lag=2, alpha=0.01))
