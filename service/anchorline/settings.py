"""Settings, read from environment variables that begin with ANCHORLINE_."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, IPvAnyNetwork, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
lazy from sqlalchemy import URL  # The command line reads settings without opening a database.


class Settings(BaseSettings):
    """The deployment page of the manual explains each one."""

    model_config = SettingsConfigDict(
        env_prefix="ANCHORLINE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("anchorline-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    cors_origins: list[str] = Field(default_factory=list)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    cached_versions: PositiveInt = 64
    stale_active_seconds: Annotated[float, Field(ge=1)] = 30
    stale_keys_seconds: Annotated[float, Field(ge=1)] = 900

    job_processes: PositiveInt = 2
    job_seconds: PositiveFloat = 4 * 3600
    job_megabytes: PositiveInt | None = None
    job_attempts: PositiveInt = 3
    lease_seconds: PositiveFloat = 20
    sweep_seconds: PositiveFloat = 1
    drain_seconds: Annotated[int, Field(ge=0)] = 8
    health_file: Path | None = None

    private_networks: list[IPvAnyNetwork] = Field(default_factory=list)
    delivery_attempts: PositiveInt = 16
    delivery_retry_seconds: PositiveFloat = 5

    @field_validator("admin_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all("!" <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("a key is printable ASCII without spaces")
        return key

    @property
    def database(self) -> str:
        """The database's URL: by default, SQLite in the data directory."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return sqlite_url(self.data_dir / "anchorline.db")


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path.absolute())).render_as_string()
