"""One message for whatever another library's parser raises."""

from collections.abc import Iterator
from contextlib import contextmanager

from tougda_fast.errors import InputError


@contextmanager
def parsing(where: object, advice: str) -> Iterator[None]:
    """Turn a failure in the block into an `InputError` that names `where` and ends in `advice`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Damaged bytes raise nearly any type inside these parsers.
        raise InputError(f"{where} cannot be read ({error}). {advice}.") from None
