"""Learning by experiment: domains, the explorer, the papers' worlds and their own algorithm."""
