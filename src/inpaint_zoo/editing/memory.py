"""Naming the image for which the memory does not suffice."""

from collections.abc import Iterator
from contextlib import contextmanager

from inpaint_zoo.errors import UserError
from inpaint_zoo.memory import is_out_of_memory


@contextmanager
def translate_memory_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"There is not enough memory to edit {name}. Free some memory, lower --working-size, "
            "or shrink the image."
        ) from error
