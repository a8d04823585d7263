"""The `kcipt-ci` command."""

from kcipt_ci.cli.commands import main

__all__ = ["main"]
