"""Writes a stream to disk as it arrives, within a limit."""

import asyncio
from collections.abc import AsyncIterable
from pathlib import Path

from service.problems import too_large

_WRITE_SIZE = 2**20


async def spool(
    chunks: AsyncIterable[bytes],
    target: Path,
    declared_length: int | None,
    limit: int,
    setting: str = "SELFIT_MAX_UPLOAD_SIZE",
    what: str = "The file",
) -> None:
    if (declared_length or 0) > limit:
        raise too_large(what, limit, setting)
    with target.open("wb") as file:
        pending = bytearray()
        async for chunk in chunks:
            pending += chunk
            if file.tell() + len(pending) > limit:
                raise too_large(what, limit, setting)
            if len(pending) >= _WRITE_SIZE:
                await asyncio.to_thread(file.write, pending)
                pending.clear()
        file.write(pending)
