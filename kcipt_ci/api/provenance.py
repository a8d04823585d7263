"""What a result records of how it was made."""

import platform
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from typing import Any

from kcipt_ci._utils.hashing import digest
from kcipt_ci.citest.options import ALGORITHM_VERSION, Options
from kcipt_ci.data.table import Table

# These change no result, or are recorded in another form.
_LEFT_OUT = ("table", "alpha", "options", "n_jobs", "progress", "cache_path", "cache_bytes")


def record(arguments: Mapping[str, Any], options: Options, table: Table) -> dict[str, Any]:
    """`arguments` are those of `discover`, knowledge included. The hash covers the values that the tests saw."""
    given = {name: value for name, value in arguments.items() if name not in _LEFT_OUT and value is not None}
    return {
        "versions": {name: version(name) for name in ("kcipt_ci", "numpy", "scipy", "pandas")}
        | {"python": platform.python_version(), "test": ALGORITHM_VERSION},
        "arguments": given,
        "options": {field.name: getattr(options, field.name) for field in fields(options)},
        "table_hash": digest(*sorted(map(digest, table.values))).hex(),
    }
