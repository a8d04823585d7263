"""Results saved in a SQLite file as they are computed. `docs/files.md` gives the format."""

import json
import os
import sqlite3
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from kcipt_ci.citest.result import Result
from kcipt_ci.exceptions import InputError

APPLICATION_ID = 0x4B434950  # "KCIP"
FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE IF NOT EXISTS results (
    key BLOB PRIMARY KEY, statistic REAL, pvalue REAL, distortion REAL, n_samples INTEGER, flag TEXT, checksum INTEGER
) WITHOUT ROWID;
COMMIT;
"""
# The `flag` column holds four of a result's fields, as a JSON list. Up to release 0.5 it held the flag alone, or
# this prefix and then the `shortcut_rows`.
_SHORTCUT = "shortcut "
_PATIENCE = 60  # seconds to wait for another writer
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is using it: wait for that one, or choose another path.",
    sqlite3.SQLITE_FULL: "Make room on its disk and run again: the results saved so far will be reused.",
    sqlite3.SQLITE_READONLY: "Make it and its folder writable, or choose another path.",
}


def is_cache(path: Path) -> bool:
    """Return whether the file is a kcipt_ci cache, by the application id that SQLite keeps in bytes 68 to 71."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3") and header[68:] == APPLICATION_ID.to_bytes(4)


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._lock = threading.Lock()
        fresh = not self.path.exists() or self.path.stat().st_size == 0
        with self._guard():
            if not fresh:
                self._identify()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            # The journal survives a killed process without a flush per test. Only a power cut can damage the file.
            self._db.execute("PRAGMA synchronous = OFF")
            if fresh:
                self._db.executescript(_SCHEMA)
            if self._db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it is damaged")

    def _identify(self) -> None:
        """Read the header alone, in a mode that cannot touch someone else's database."""
        uri = self.path.as_uri()
        if not uri.startswith("file:///"):  # SQLite takes a network share's server only as a part of the path
            uri = uri.replace("file://", "file:////", 1)
        with closing(sqlite3.connect(uri + "?immutable=1", uri=True)) as db:
            db.execute("PRAGMA writable_schema = ON")  # lets a file that was killed in mid-write show its header
            application, version = (db.execute(f"PRAGMA {p}").fetchone()[0] for p in ("application_id", "user_version"))
        if application != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        if version != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"its format is version {version}, which needs a newer kcipt_ci")

    def get(self, key: bytes) -> Result | None:
        with self._guard():
            row = self._db.execute("SELECT * FROM results WHERE key = ?", (key,)).fetchone()
            if row is not None and row[-1] != _checksum(*row[:-1]):
                raise sqlite3.DatabaseError("it is damaged")
        if row is None:
            return None
        *figures, flag = row[1:-1]
        if flag.startswith(_SHORTCUT):
            return replace(Result(*figures), shortcut_rows=int(flag.removeprefix(_SHORTCUT)))
        return Result(*figures, *(json.loads(flag) if flag.startswith("[") else [flag]))

    def put(self, results: dict[bytes, Result]) -> None:
        rows = [(key, r.statistic, r.pvalue, r.distortion, r.n_samples, _flag(r)) for key, r in results.items()]
        with self._guard(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany(
                "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?)", [(*row, _checksum(*row)) for row in rows]
            )

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.DatabaseError, struct.error) as error:
            # Never advise deleting: the file may be the user's table, or a cache that another run is filling.
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "Choose another path.")
            raise InputError(
                f"cache_path {str(self.path)!r} cannot serve as a kcipt_ci cache: {error}. "
                f"It was left as it is. {remedy}",
                "cache_path",
            ) from None


def _flag(result: Result) -> str:
    return json.dumps([result.flag, result.shortcut_rows, result.regression, result.inflation])


def _checksum(key: bytes, statistic: float, pvalue: float, distortion: float, n_samples: int, flag: Any) -> int:
    return zlib.crc32(key + struct.pack("<3dq", statistic, pvalue, distortion, n_samples) + str(flag).encode())
