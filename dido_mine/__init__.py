"""Turn a table of cases into a few rules a person can read."""
