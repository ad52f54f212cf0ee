"""The two files of a study: the key that says which fill is whose, and a voter's choices."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from inpaint_zoo.errors import UserError, listing
from inpaint_zoo.migrations import migrate_study_file

KEY, PAGE = "key.json", "vote.html"
# The keys of the studies that `--overwrite` replaced.
ARCHIVED_KEY_PATTERN = "key-replaced-*.json"
# A key takes about 200 bytes per question.
MAX_FILE_BYTES = 2**26


class Versioned(BaseModel):
    format: int
    study: str


class Question(BaseModel):
    """`options` maps the token that a voter sees to the entry behind it."""

    photo: str
    masks: str
    options: dict[str, str]


class Key(Versioned):
    entries: list[str]
    questions: dict[str, Question]


class Ballot(Versioned):
    """`voter` is a random token, `saved` a time in milliseconds, and `votes` is by question."""

    voter: str
    saved: int
    votes: dict[str, str]


File = TypeVar("File", bound=Versioned)


class InvalidStudyFileError(UserError):
    """A file that is not a key or a ballot. A newer format is a plain `UserError`."""


def read_study_file(cls: type[File], file: Path, hint: str) -> File:
    """Read a key or a ballot. The error gives the cause, and ends with `hint`."""
    try:
        content = _read_json_object(file)
        Versioned.model_validate(content, strict=True)
        return cls.model_validate(migrate_study_file(content, file))
    except UserError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidStudyFileError(
            f"Cannot read {file} as a study's {cls.__name__.lower()}: {_describe_error(error)}. "
            + hint
        ) from error


def _read_json_object(file: Path) -> dict[str, Any]:
    size = file.stat().st_size
    if not 0 < size <= MAX_FILE_BYTES:
        raise ValueError(f"it has {size:,} bytes")
    # Given bytes, `loads` detects UTF-8, UTF-16 and UTF-32, with or without a byte order mark.
    content = json.loads(file.read_bytes())
    if not isinstance(content, dict):
        raise ValueError(f"it contains a {type(content).__name__}, not a JSON object")
    return content


def _describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        fields = [f"{'.'.join(map(str, each['loc']))} ({each['msg']})" for each in error.errors()]
        return f"invalid field {listing(fields, 3)}"
    if isinstance(error, json.JSONDecodeError):
        return f"invalid JSON at line {error.lineno}, column {error.colno} ({error.msg})"
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start} is not valid {error.encoding}"
    if isinstance(error, RecursionError):
        return "its JSON is nested too deeply"
    return getattr(error, "strerror", None) or str(error)
