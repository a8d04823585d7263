"""Which pairs are adjacent."""
