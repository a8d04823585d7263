"""What a result records of how it was made."""

import platform
from collections.abc import Sized
from importlib.metadata import version
from typing import Any

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.options import declared
from kcipt_ci._utils.version import VERSION
from kcipt_ci.api.study import Study
from kcipt_ci.citest.options import ALGORITHM_VERSION
from kcipt_ci.data.table import Table
from kcipt_ci.report.document import plain


def record(study: Study) -> dict[str, Any]:
    """Return a copy of the options that can change a result, fit for JSON, with the versions and the table's hash."""
    spec, table = study.spec, study.table
    given = {name: value for name, value in _recorded(spec).items() if value is not None}
    if study.wanted is not None and isinstance(spec.mask, Sized) and not isinstance(spec.mask, str):  # not a name
        given["mask"] = {"rows": len(study.wanted), "chosen": study.wanted.sum(), "hash": digest(study.wanted).hex()}
    return {
        "versions": {"kcipt_ci": VERSION}
        | {name: version(name) for name in ("numpy", "scipy", "pandas")}
        | {"python": platform.python_version(), "test": ALGORITHM_VERSION},
        "arguments": plain(given),
        "options": plain(_recorded(spec.test)),
        "table_hash": table_hash(table),
        "categories": plain({name for name, kind in zip(table.names, table.categorical, strict=True) if kind}),
    }


def _recorded(settings: Any) -> dict[str, Any]:
    return {name: getattr(settings, name) for name, option in declared(settings).items() if option.recorded}


def table_hash(table: Table) -> str:
    """Hash the columns' names, the values that the tests saw, and the clusters. The columns' order does not matter."""
    columns = [
        digest(ascii(plain(name)).encode(), values) for name, values in zip(table.names, table.values, strict=True)
    ]
    clusters = [] if table.clusters is None else [table.clusters.astype(np.int64)]
    return digest(*sorted(columns), *clusters).hex()
