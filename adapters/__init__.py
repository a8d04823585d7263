"""One module per host library. Importing a module imports its host; importing this package imports none."""
