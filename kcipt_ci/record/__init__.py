"""A result as one frozen value, from which every file, picture and effect follows. Start at `record.py`."""
