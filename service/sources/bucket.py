"""Reads an object from the operator's S3-compatible bucket."""

from pathlib import Path
from urllib.parse import quote

import httpx
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from service.problems import ProblemError
from service.settings import Settings
from service.sources import web

_LONGEST_KEY = 1024


async def copy(text: str, target: Path, settings: Settings) -> None:
    # As in other S3 tools, the key is taken as it is written.
    bucket, _, key = text.partition("://")[2].partition("/")
    if bucket != settings.s3_bucket:
        raise ProblemError(
            "url_not_allowed", "The only bucket that can be read is the one that SELFIT_S3_BUCKET names."
        )
    if not key or len(key) > _LONGEST_KEY or {".", ".."} & set(key.replace("\\", "/").split("/")):
        raise ProblemError("invalid_url", "An S3 URL is s3://bucket/key, and no part of the key may be . or ..")
    endpoint = str(settings.s3_endpoint or f"https://s3.{settings.s3_region}.amazonaws.com").rstrip("/")
    url = httpx.URL(f"{endpoint}/{bucket}/{quote(key, errors='replace')}")
    async with web.get(url, _signature(url, settings), settings, trusted=True) as response:
        await web.save(response, bucket, target, settings)


def _signature(url: httpx.URL, settings: Settings) -> dict[str, str]:
    """Only botocore's signer is used: its clients would look for credentials and a region elsewhere."""
    if settings.s3_secret_access_key is None:
        return {}
    request = AWSRequest("GET", str(url))
    credentials = Credentials(settings.s3_access_key_id, settings.s3_secret_access_key.get_secret_value())
    S3SigV4Auth(credentials, "s3", settings.s3_region).add_auth(request)
    return dict(request.headers)
