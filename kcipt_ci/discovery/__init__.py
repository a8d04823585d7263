"""Graph search over the oracle: knowledge, lags, the result and its pictures."""
