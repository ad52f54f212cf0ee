"""Files from the Hugging Face Hub, at their pinned revision and from the cache when possible."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from inpaint_zoo.pretrained.download_errors import translate_download_errors
from inpaint_zoo.pretrained.revisions import get_revision

OTHER_METRICS = "Or name other metrics with --metrics."
# httpx2 2.19.0 raises OverflowError on a timeout above 2**31 milliseconds, or about 25 days.
MAX_TIMEOUT_SECONDS = 24 * 60 * 60


def download_hub_file(
    repository: str,
    filenames: Sequence[str],
    hint: str,
    revision: str | None = None,
    name: str | None = None,
) -> Path:
    """Return the first of the alternative `filenames` that is cached, or else the first to exist.

    A cached file takes no request. `revision` defaults to the pinned one. The message of a
    failure begins with `name`, by default the repository, and ends with `hint`.
    """
    revision = revision or get_revision(repository)
    remedy = f"Check the connection, or copy the model into {constants.HF_HUB_CACHE}. {hint}"
    with translate_download_errors(name or repository, "Hugging Face", remedy):
        for filename in filenames:
            cached_file = try_to_load_from_cache(repository, filename, revision=revision)
            if isinstance(cached_file, str):
                return Path(cached_file)
        _cap_timeouts()
        _check_connection(repository, filenames[0], revision)
        for filename in filenames[:-1]:
            with suppress(RemoteEntryNotFoundError):
                return Path(hf_hub_download(repository, filename, revision=revision))
        return Path(hf_hub_download(repository, filenames[-1], revision=revision))


def _cap_timeouts() -> None:
    """Set the Hub client's constants, which take precedence over its timeout arguments."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, MAX_TIMEOUT_SECONDS)


def _check_connection(repository: str, filename: str, revision: str) -> None:
    """Raise if a single request for `filename` gets no response.

    Without a network, `hf_hub_download` retries for 23 s, and for minutes if packets are dropped.
    An HTTP error status is left to its retries, which handle rate limits and transient errors.
    """
    url = hf_hub_url(repository, filename, revision=revision)
    with suppress(HfHubHTTPError):
        get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
