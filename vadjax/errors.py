"""The one error that commands show as a plain line."""

from collections.abc import Sequence


class InputError(ValueError):
    """Something that the user can put right. The message is one line: cause, then remedy."""


def some(names: Sequence[str], limit: int = 6) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
