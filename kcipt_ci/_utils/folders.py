"""Find out whether a folder takes a new file."""

import secrets
from pathlib import Path


def probe(folder: Path) -> None:
    """Write a file in the folder and delete it, or raise the `OSError` that prevents that.

    `os.access` is no substitute, since on Windows it calls every folder writable. Nor is `tempfile`, which trusts
    `os.access`, and so responds to a permission error by trying another name, up to two billion times.
    """
    path = folder / f".kcipt-{secrets.token_hex(8)}"
    file = path.open("xb", buffering=0)
    try:
        with file:
            file.write(b"\n")
    finally:
        path.unlink()
