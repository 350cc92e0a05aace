"""A table as a domain: the passes that hold out, draw and count its rows."""
