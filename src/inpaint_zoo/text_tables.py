"""Tables as text. In each format, a name stays a name and never becomes markup or a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's \\, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
}


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{c}" if isinstance(c, str) and re.match(r"[-=+@\t\r]", c) else c for c in row
        )
    return text.getvalue()


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text.replace("\n", " "))


def latex_text(text: str) -> str:
    """Characters beyond Latin-1, which pdfLaTeX has no glyphs for, are written as code points."""
    escaped = "".join(_LATEX.get(c, c if _is_plain_latin(c) else f"U+{ord(c):04X}") for c in text)
    # An empty group breaks a ligature, such as the en dash for "--".
    return re.sub(r"([-`',])(?=\1)|[!?](?=`)", r"\g<0>{}", escaped)


def _is_plain_latin(character: str) -> bool:
    return " " <= character <= "~" or ("À" <= character <= "ÿ" and character not in "ÐðÞþ")
