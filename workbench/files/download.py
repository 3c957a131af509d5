"""Fetches a public file once, checks it against its hash, and keeps it."""

import logging
from pathlib import Path

from workbench.core.errors import WorkbenchError


class DownloadError(WorkbenchError):
    """A file could not be fetched, or was not the file expected."""


def fetch(url: str, sha256: str) -> Path:
    """The cached copy of `url`. WORKBENCH_CACHE overrides the user's cache folder."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    folder, _, name = url.rpartition("/")
    cache = pooch.create(
        pooch.os_cache("hypothesis-workbench"),
        folder + "/",
        registry={name: f"sha256:{sha256}"},
        env="WORKBENCH_CACHE",
    )
    try:
        return Path(cache.fetch(name, downloader=pooch.HTTPDownloader(timeout=60)))
    except OSError as error:
        raise DownloadError(
            f"Could not fetch {url} ({type(error).__name__}). Check the connection, or download "
            f"it yourself into {cache.abspath}."
        ) from error
    except ValueError as error:
        raise DownloadError(
            f"{url} does not match its checksum, so it was discarded. Try again later."
        ) from error
