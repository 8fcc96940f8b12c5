"""Copies the file that a URL names."""

import asyncio
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from service.problems import ProblemError
from service.settings import Settings

_SOURCES = {"http": "web", "https": "web", "s3": "bucket", "file": "folder"}


async def fetch(url: str, target: Path, settings: Settings) -> None:
    url = url.strip()
    try:
        source = _SOURCES[urlsplit(url).scheme]
    except (KeyError, ValueError):
        raise ProblemError("invalid_url", "A URL must begin with https://, http://, s3:// or file:.") from None
    # The clients are slow to import, and most servers never need them.
    module = await asyncio.to_thread(import_module, f"{__package__}.{source}")
    try:
        async with asyncio.timeout(settings.url_time_limit):
            await module.copy(url, target, settings)
    except TimeoutError:
        detail = f"The fetch was stopped at {settings.url_time_limit:g} seconds, which SELFIT_URL_TIME_LIMIT sets."
        raise ProblemError("time_limit_exceeded", detail) from None
