"""The error that a user can put right."""


class InputError(ValueError):
    """Something given to the library is wrong. The message says what, where, and what to do."""
