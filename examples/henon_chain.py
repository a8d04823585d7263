"""Recover a chain of chaotic maps from their time series."""

import kcipt_ci

data, truth = kcipt_ci.datasets.henon_network(500, maps=5)
found = kcipt_ci.discover(data, max_lag=2, alpha=0.01)
print(found)
print(found.compare(truth))
found.save("henon_summary.png")
found.plot(unrolled=True).figure.savefig("henon_unrolled.png")
