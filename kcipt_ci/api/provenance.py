"""What a result says of how it was made, for people to read."""

import platform
from importlib.metadata import version
from typing import Any

from kcipt_ci._utils.hashing import digest
from kcipt_ci._utils.options import declared
from kcipt_ci._utils.version import VERSION
from kcipt_ci.api.study import Study
from kcipt_ci.citest.options import ALGORITHM_VERSION
from kcipt_ci.record.plain import plain


def describe(study: Study) -> dict[str, Any]:
    """Return a copy of the options that can change a result, fit for JSON, with the versions and the table's hash."""
    spec, table = study.spec, study.table
    given = {name: value for name, value in _recorded(spec).items() if value is not None}
    given = {"algorithm": spec.algorithm_name} | given
    if (wanted := study.reading.wanted) is not None:
        given["mask"] = {"rows": len(wanted), "chosen": wanted.sum(), "hash": digest(wanted).hex()}
    return {
        "versions": {"kcipt_ci": VERSION}
        | {name: version(name) for name in ("numpy", "scipy", "pandas")}
        | {"python": platform.python_version(), "test": ALGORITHM_VERSION},
        "arguments": plain(given),
        "options": plain(_recorded(spec.test)),
        "table_hash": study.reading.table_hash,
        "categories": plain({name for name, kind in zip(table.names, table.categorical, strict=True) if kind}),
    }


def _recorded(settings: Any) -> dict[str, Any]:
    return {name: getattr(settings, name) for name, option in declared(settings).items() if option.recorded}
