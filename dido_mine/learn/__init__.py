"""The DIDO loop and the search that revises its theory."""
