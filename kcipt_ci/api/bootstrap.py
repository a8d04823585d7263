"""The subsamples behind edge frequencies."""

from collections.abc import Iterator

import numpy as np

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.api.study import Study
from kcipt_ci.data.table import LEAST_CLUSTERS, LEAST_ROWS
from kcipt_ci.exceptions import InputError

# A subsample has this share of the rows, which is the share of distinct rows in a bootstrap sample. Rows are not drawn
# with replacement: repeated rows would be each other's nearest neighbours, and permuting them would change nothing.
_SHARE = 0.632


def subsamples(study: Study) -> Iterator[Array]:
    """Yield the rows of each subsample.

    Clusters are drawn whole. Rows in time order are drawn as one block, which may wrap round from the end to the start.
    """
    spec, clusters, n = study.spec, study.table.clusters, study.table.values.shape[1]
    for number in range(1, spec.bootstrap + 1):
        rng = np.random.default_rng([spec.test.rng, number])
        if clusters is not None:
            count = _count(clusters)
            rows = np.flatnonzero(np.isin(clusters, rng.choice(count, round(_SHARE * count), replace=False)))
        elif spec.test.serial or spec.lagged:
            rows = (rng.integers(n) + np.arange(round(_SHARE * n))) % n
        else:
            rows = rng.choice(n, round(_SHARE * n), replace=False)
        if len(rows) < LEAST_ROWS:
            raise InputError(
                f"bootstrap: a subsample has only {len(rows)} of the {n} rows, and a test needs {LEAST_ROWS}. "
                "Drop bootstrap=, or give more rows.",
                "bootstrap",
            )
        yield np.sort(rows)


def notes(study: Study) -> Iterator[Finding]:
    if study.spec.bootstrap and study.table.clusters is not None:
        count = _count(study.table.clusters)
        if (chosen := round(_SHARE * count)) < LEAST_CLUSTERS:
            yield Finding(
                "few clusters",
                f"Each subsample holds only {chosen} of the {count} clusters. Tests on so few have little power, so "
                "even a true edge may have a low frequency.",
            )


def _count(clusters: Array) -> int:
    return int(clusters.max()) + 1
