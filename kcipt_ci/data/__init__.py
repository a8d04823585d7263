"""Convert a user's table to arrays, and warn of anything in it that could mislead a test or a search."""
