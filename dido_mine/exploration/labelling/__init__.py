"""Costly labels: choosing which rows of a pool a person should label next."""
