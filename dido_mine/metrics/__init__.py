"""How well rules hold: intervals, and the summary that every rendering reads."""
