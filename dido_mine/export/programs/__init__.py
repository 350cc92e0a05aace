"""The rules as SQL or Python that predicts without this package."""
