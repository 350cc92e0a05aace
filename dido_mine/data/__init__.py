"""A table's columns and rows: what they mean, and the queries that hold out, draw and sum them."""
