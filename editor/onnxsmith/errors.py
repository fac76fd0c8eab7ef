"""The failures that onnxsmith expects and explains."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """Something could not be done. The message names the cause, in the user's words."""


class Cancelled(Exception):
    """The user stopped the work. It is no `Error`, so code that handles failures lets it pass."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


class CancelledError(Cancelled, Error):
    """`Cancelled` as the Python API raises it, where every expected failure is an `Error`."""


@contextmanager
def public_errors() -> Iterator[None]:
    """Decorates the functions of the Python API."""
    try:
        yield
    except Cancelled as stop:
        raise CancelledError from stop


class NeedsConsent(Error):
    """A file can be opened only on terms that the user must accept first.

    Opening it again with the keyword argument `option` set to true accepts them.
    """

    def __init__(self, message: str, *, option: str, offer: str) -> None:
        super().__init__(message)
        self.option = option
        self.offer = offer  # the text of the button that accepts


def describe_os_error(error: OSError) -> str:
    """The system's reason without its error number."""
    return error.strerror or str(error)


@contextmanager
def os_errors(action: str) -> Iterator[None]:
    """Turn the system's refusal into "Cannot ACTION: its reason."."""
    try:
        yield
    except OSError as error:
        raise Error(f"Cannot {action}: {describe_os_error(error)}.") from error
