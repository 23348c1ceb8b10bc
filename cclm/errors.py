"""The errors that cclm raises on purpose."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class Error(Exception):
    """Something is wrong with the input or the call. The message names the place and the cause."""


def did_you_mean(name: object, known: Iterable[str]) -> str:
    """A suffix for a message: the nearest known name, or nothing when none is close."""
    close = difflib.get_close_matches(str(name), list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Start any error's message with `place`."""
    try:
        yield
    except Error as error:
        raise (error if str(error).startswith(f"{place}:") else Error(f"{place}: {error}")) from None
    except Exception as error:  # a fault in the user's own code keeps its traceback
        error.add_note(f"in {place}")
        raise
