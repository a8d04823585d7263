import importlib
import os

import pytest


@pytest.fixture
def need():
    """Import an optional library. It is a skip if absent, unless KCIPT_HOSTS says that it must be there."""
    required = os.environ.get("KCIPT_HOSTS", "").split(",")
    return lambda name: importlib.import_module(name) if name in required else pytest.importorskip(name)
