"""Every setting, each both an option of `selfit serve` and a SELFIT_ variable."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ByteSize, DirectoryPath, Field, HttpUrl, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from estimators.formula import limits

VARIABLE_PREFIX = "SELFIT_"
DEFAULT_JSON_DEPTH = 32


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
    """The seconds that a worker may spend on one fit, answer, upload or chunk of replications."""
    max_attempts: int = Field(default=3, ge=1)
    """How often a job is started before crashes of its worker or of the server fail it."""
    max_upload_size: ByteSize = ByteSize(8 * 2**30)
    """The largest upload, in bytes or with a unit such as 500MB."""
    max_json_size: ByteSize = ByteSize(128 * 2**20)
    """The largest JSON request, inline data included."""
    max_json_depth: int = Field(default=DEFAULT_JSON_DEPTH, ge=8, le=200)
    """The deepest nesting of JSON."""
    max_decompressed_size: ByteSize = ByteSize(8 * 2**30)
    """The largest file once decompressed, and the largest table at 8 bytes a cell."""
    max_columns: int = Field(default=20_000, ge=1)
    """The most columns in a table."""
    # The lower bounds leave room for the fit that warms a worker up.
    max_design_cells: int = Field(default=limits.CELLS.default, ge=10**6)
    """The most rows times columns of a model's design, over all its equations."""
    max_formula_length: int = Field(default=limits.LENGTH.default, ge=100)
    """The most characters in a formula."""
    max_formula_depth: int = Field(default=limits.NESTING.default, ge=10, le=100)
    """The deepest nesting of a formula."""
    max_levels: int = Field(default=limits.LEVELS.default, ge=10)
    """The most levels of a factor."""
    max_count: int = Field(default=limits.COUNT.default, ge=1_000)
    """The largest outcome of a model for counts."""
    url_public: bool = True
    """Whether data may be fetched from public addresses."""
    url_hosts: str = ""
    """Hosts that data may be fetched from whatever their address, as host or host:port, separated by commas."""
    url_folder: DirectoryPath | None = None
    """A folder whose files may be read through file: URLs."""
    url_time_limit: float = Field(default=300, gt=0, allow_inf_nan=False)
    """The seconds that fetching one URL may take."""
    url_max_redirects: int = Field(default=5, ge=0)
    """The most redirects that a fetch follows."""
    s3_bucket: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][\w.-]*$")
    """A bucket whose objects may be read through s3: URLs."""
    s3_region: str = Field(default="us-east-1", pattern=r"^[\w-]+$")
    """The bucket's region."""
    s3_endpoint: HttpUrl | None = None
    """The address of the bucket's service, if it is not Amazon's."""
    s3_access_key_id: str | None = None
    """The key with which requests to the bucket are signed. Without one they are anonymous."""
    s3_secret_access_key: SecretStr | None = Field(default=None, validate_default=True)
    """That key's secret."""
    table_cache_size: ByteSize = ByteSize(2**30)
    """The memory in which each worker keeps tables between jobs."""
    max_study_rows: int = Field(default=10**10, ge=1)
    """The most rows that one study, bootstrap or envelope may fit, summed over all its fits."""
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

    @field_validator("url_hosts")
    @classmethod
    def _hosts_are_bare(cls, hosts: str) -> str:
        for entry in filter(None, map(str.strip, hosts.split(","))):
            if (
                not re.fullmatch(r"([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?", entry)
                or urlsplit(f"//{entry}").port == 0
            ):
                raise ValueError("give each as host or host:port, with no scheme, path or wildcard")
        return hosts

    @field_validator("s3_secret_access_key")
    @classmethod
    def _key_is_whole(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if (secret is None) != (info.data.get("s3_access_key_id") is None):
            raise ValueError("give both this and SELFIT_S3_ACCESS_KEY_ID, or neither")
        return secret

    def export_model_limits(self) -> None:
        """The estimators read their limits from the environment, which workers inherit."""
        for limit in vars(limits).values():
            if isinstance(limit, limits.Limit) and limit.variable is not None:
                os.environ[limit.variable] = str(getattr(self, limit.variable.removeprefix(VARIABLE_PREFIX).lower()))
