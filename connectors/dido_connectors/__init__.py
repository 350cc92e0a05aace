"""Tables that answer SQL expressions with counts and rows. Nothing here knows of learning."""
