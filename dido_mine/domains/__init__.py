"""What is learned from: a table of cases, or objects to experiment on."""
