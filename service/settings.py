"""Every setting, each both an option of `selfit serve` and a SELFIT_ variable."""

import os
from ipaddress import ip_address
from pathlib import Path

from pydantic import ByteSize, Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

VARIABLE_PREFIX = "SELFIT_"


class StartupError(Exception):
    """Why the server cannot start, in words for its operator."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=VARIABLE_PREFIX, env_ignore_empty=True, frozen=True, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    """The loopback address to listen on."""
    port: int = Field(default=8000, ge=0, le=65535)
    """The port to listen on; 0 takes a free one."""
    data_dir: Path = Path("selfit-data")
    """The folder that holds datasets and jobs."""
    workers: int = Field(default=usable_cores(), ge=1)
    """How many jobs run at once."""
    time_limit: float = Field(default=3600, gt=0, allow_inf_nan=False)
    """The seconds that a worker may spend on one job or one upload."""
    max_attempts: int = Field(default=3, ge=1)
    """How often a job is started before crashes of its worker or of the server fail it."""
    max_upload_size: ByteSize = ByteSize(8 * 2**30)
    """The largest upload, in bytes or with a unit such as 500MB."""
    max_json_size: ByteSize = ByteSize(128 * 2**20)
    """The largest JSON request, inline data included."""
    table_cache_size: ByteSize = ByteSize(2**30)
    """The memory in which each worker keeps tables between jobs."""
    max_study_rows: int = Field(default=10**10, ge=1)
    """The most rows that one simulation or bootstrap may fit: each sample's rows, summed over all its fits."""
    access_log: bool = False
    """Whether to log every request."""

    @field_validator("host")
    @classmethod
    def _host_is_loopback(cls, host: str) -> str:
        if not is_loopback(host):
            raise ValueError(
                f"{host!r} is not a loopback address. The service has no authentication, so anyone who could reach it "
                "could use it and read its results. Listen on 127.0.0.1, and reach it from elsewhere by an SSH tunnel"
            )
        return host
