"""Detectors of what would mislead a search. Each returns findings, and `outcomes.py` says what becomes of them."""
