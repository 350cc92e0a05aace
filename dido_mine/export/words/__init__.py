"""Conditions, rules and users' own text in words, for every rendering."""
