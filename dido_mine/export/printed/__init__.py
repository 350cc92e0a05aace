"""Plain text for a terminal: the rules, a schema, and an evaluation."""
