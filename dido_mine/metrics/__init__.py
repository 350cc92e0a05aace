"""How well rules hold: intervals, the summary that every rendering reads, and drift tests."""
