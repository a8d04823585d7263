"""Imitations of what Windows does differently."""

import builtins
import errno
import io
import os
import tempfile
from pathlib import Path

import pytest


def deny_new_files(monkeypatch, folder):
    """Refuse new files in a folder that `os.access` calls writable. There `tempfile` would retry for hours."""

    def is_denied(path):
        return isinstance(path, str | os.PathLike) and Path(path).is_relative_to(folder)

    def denying_open(file, mode="r", *args, real=io.open, **kwargs):
        if is_denied(file) and set(mode) & set("wxa"):
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(file, mode, *args, **kwargs)

    def hanging(real):
        return lambda *args, **kwargs: pytest.fail("hangs") if is_denied(kwargs.get("dir")) else real(*args, **kwargs)

    monkeypatch.setattr(builtins, "open", denying_open)
    monkeypatch.setattr(io, "open", denying_open)
    for name in ("mkstemp", "TemporaryFile", "NamedTemporaryFile"):
        monkeypatch.setattr(tempfile, name, hanging(getattr(tempfile, name)))
