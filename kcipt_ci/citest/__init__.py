"""The test of conditional independence. It works on arrays only, and knows nothing of host libraries or files."""
