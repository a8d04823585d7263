"""The statistics: arrays in, numbers out, with no host and no I/O."""
