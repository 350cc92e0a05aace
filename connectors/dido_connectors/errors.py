"""The root of every error that a user can mend."""


class DidoError(ValueError):
    """Bad input, told in one line: what is wrong, where, and what to do."""
