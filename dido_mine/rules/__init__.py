"""What is learned: conditions, rules with exceptions, and the routing of rows through them."""
