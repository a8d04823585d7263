"""The version of the library."""

# A release that moves any p-value raises the first or the second number. tests/citest/test_pinned.py checks that.
VERSION = "0.6.0"
