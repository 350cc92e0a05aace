"""What is learned from: a table of cases, seen as objects with an outcome."""
