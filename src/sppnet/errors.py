"""The error that bad input raises."""


class InputError(ValueError):
    """A file or option that cannot be used. The message is one line naming it and the cause."""
