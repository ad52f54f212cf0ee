"""Conversion of a failed download into a `UserError` with the model, the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.error import HTTPError

from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled

from inpaint_zoo.errors import UserError


@contextmanager
def translate_download_errors(name: str, source: str, remedy: str) -> Iterator[None]:
    """Raise any failure of the block, which downloads `name` from `source`, as a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The errors of urllib, httpx and Xet share no other base class.
        cause = _describe_cause(error)
        raise UserError(f"Cannot download {name} from {source}: {cause}. {remedy}") from error


def _describe_cause(error: BaseException) -> str:
    """Describe the root cause in one line. The libraries wrap it in errors with generic advice."""
    if isinstance(error, OfflineModeIsEnabled):
        return "it is not cached, and HF_HUB_OFFLINE enables offline mode"
    if isinstance(error, HfHubHTTPError):
        return f"the server returned HTTP {error.response.status_code}"
    if isinstance(error, HTTPError):
        return f"the server returned HTTP {error.code}"
    if cause := error.__cause__ or error.__context__:
        return _describe_cause(cause)
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
