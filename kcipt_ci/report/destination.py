"""Put bytes in a file without ever leaving it half written."""

import os
import secrets
import shutil
from pathlib import Path

from kcipt_ci._utils import folders
from kcipt_ci.oracle import store


def check(path: Path) -> None:
    """Raise now what writing would raise later, as far as that can be known."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        cause = "its folder does not exist"
    elif target.exists() and not target.is_file():
        cause = "it is a folder or a device"
    elif target.exists() and not os.access(target, os.W_OK):
        cause = "it is read-only"
    elif store.is_cache(target):
        cause = "it is a cache of test results"
    else:
        try:
            folders.probe(target.parent)
            return
        except OSError as error:
            cause = f"its folder takes no new file ({error.strerror})"
    raise ValueError(f"Cannot save {str(path)!r}: {cause}. Choose another path.")


def write(path: Path, content: bytes) -> None:
    target = Path(os.path.realpath(path))  # so that a symbolic link is followed, not replaced
    draft = target.with_name(f".kcipt-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        advice = "Any earlier file is unchanged. Make room, or choose another path"
        raise OSError(error.errno, f"Cannot save {str(path)!r}: {error.strerror}. {advice}.") from None
    finally:
        draft.unlink(missing_ok=True)
