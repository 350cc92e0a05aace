"""Deciding what each column means, and reading other rows in the same way."""
