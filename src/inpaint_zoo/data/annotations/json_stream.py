"""Reading a large JSON object one array element at a time.

Parsing a whole annotation file builds Python objects of about nine times its size.
"""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

CHUNK_SIZE = 1 << 16
_WHITESPACE = re.compile(r"[ \t\n\r]*")
_DELIMITER = re.compile(r"[ \t\n\r]*[,:\]}]")
# A token that the end of the buffer cuts, such as `-Infinity`, fails within this many characters.
_MAX_TOKEN_LENGTH = 16


class Element(NamedTuple):
    """An element of the top-level array `key`, parsed and as source text."""

    key: str
    value: Any
    text: str


def read_elements(file: Path, keys: set[str]) -> Iterator[Element]:
    """Yield the elements of the arrays in a JSON object, and add each array's key to `keys`.

    Raises:
        ValueError: if the file is not a JSON object. The message has the line number.
    """
    with file.open("rb") as stream:
        encoding = json.detect_encoding(stream.peek(4)[:4])
        reader = _Reader(io.TextIOWrapper(stream, encoding, newline=""))
        for _ in reader.iterate_items("{", "}"):
            key, _text = reader.read_value()
            reader.read_character(":")
            if reader.peek() != "[":
                reader.read_value()
                continue
            keys.add(key)
            for _ in reader.iterate_items("[", "]"):
                yield Element(key, *reader.read_value())
        if reader.peek():
            raise reader.make_error("Extra data")


class _Reader:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._decoder = stream, json.JSONDecoder()
        self._buffer, self._position, self._line_number = "", 0, 1

    def peek(self) -> str:
        """Skip whitespace, and return the next character, or "" at the end of the file."""
        while True:
            self._position = _WHITESPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._position : self._position + 1]

    def read_character(self, expected: str) -> str:
        character = self.peek()
        if not character or character not in expected:
            raise self.make_error(f"Expecting {' or '.join(map(repr, expected))}")
        self._position += 1
        return character

    def iterate_items(self, opening: str, closing: str) -> Iterator[None]:
        """Yield before each item of an array or object. The caller reads the item."""
        self.read_character(opening)
        if self.peek() == closing:
            self._position += 1
            return
        yield
        while self.read_character("," + closing) == ",":
            yield

    def read_value(self) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                is_cut = error.pos + _MAX_TOKEN_LENGTH >= len(self._buffer)
                if (is_cut or error.msg.startswith("Unterminated")) and self._extend_buffer():
                    continue
                self._position = error.pos
                raise self.make_error(error.msg.removesuffix(" at")) from error
            # The end of the buffer can cut a number, as in `1.5e3`, and leave a valid one.
            is_cut = end + _MAX_TOKEN_LENGTH >= len(self._buffer)
            if not is_cut or _DELIMITER.match(self._buffer, end) or not self._extend_buffer():
                start, self._position = self._position, end
                return value, self._buffer[start:end]

    def make_error(self, cause: str) -> ValueError:
        line_number = self._line_number + self._buffer.count("\n", 0, self._position)
        return ValueError(f"{cause} in line {line_number:,}")

    def _extend_buffer(self) -> bool:
        """Drop the consumed text and at least double the rest. At the end, change nothing."""
        if chunk := self._stream.read(max(CHUNK_SIZE, len(self._buffer) - self._position)):
            self._line_number += self._buffer.count("\n", 0, self._position)
            self._buffer, self._position = self._buffer[self._position :] + chunk, 0
        return bool(chunk)
