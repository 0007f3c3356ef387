"""The one error that commands show as a plain line."""


class InputError(ValueError):
    """Something that the user can put right. The message is one line: cause, then remedy."""
