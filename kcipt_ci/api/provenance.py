"""What a result records of how it was made."""

import platform
from collections.abc import Hashable
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import numpy as np

from kcipt_ci._utils.hashing import digest
from kcipt_ci.api.arguments import Arguments
from kcipt_ci.citest.options import ALGORITHM_VERSION, Options
from kcipt_ci.data.table import Table
from kcipt_ci.report.document import plain

# These change no result, or are recorded in another form.
_LEFT_OUT = ("table", "options", "n_jobs", "progress", "cache_path", "cache_bytes")


def record(arguments: Arguments, options: Options, table: Table) -> dict[str, Any]:
    """Return a copy of the arguments and options, fit for JSON, with the versions and a hash of the table.

    The hash covers each column's name and the values that the tests saw, in any order of the columns.
    """
    given = {name: value for name, value in vars(arguments).items() if name not in _LEFT_OUT and value is not None}
    if not isinstance(mask := given.get("mask"), Hashable):  # one boolean a row, rather than a column's name
        chosen = np.array([bool(cell) for cell in plain(mask)])
        given["mask"] = {"rows": len(chosen), "chosen": chosen.sum(), "hash": digest(chosen).hex()}
    columns = [
        digest(ascii(plain(name)).encode(), values) for name, values in zip(table.names, table.values, strict=True)
    ]
    return {
        "versions": {name: version(name) for name in ("kcipt_ci", "numpy", "scipy", "pandas")}
        | {"python": platform.python_version(), "test": ALGORITHM_VERSION},
        "arguments": plain(given),
        "options": {field.name: plain(getattr(options, field.name)) for field in fields(options)},
        "table_hash": digest(*sorted(columns)).hex(),
    }
