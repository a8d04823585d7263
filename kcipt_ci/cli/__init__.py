"""The `kcipt-ci` command."""

from kcipt_ci.cli.entry import main

__all__ = ["main"]
