"""What the counts say of each rule: rates, ranges, verdicts and importances."""
