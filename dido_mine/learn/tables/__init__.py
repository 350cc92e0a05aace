"""Learning from a table: which rows to draw, and when to stop."""
