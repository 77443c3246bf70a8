"""The error that a user can put right."""


class InputError(ValueError):
    """Something given to the library is wrong. The message says what, where, and what to do."""


class NotClassesError(InputError):
    """Labels that are names or measurements. A source needs others; a target can go without."""
