"""Settings, from flags, then POLYREC_* variables, then polyrec.toml in the home."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from polyrec.core.errors import PolyrecError
from polyrec.core.event_names import EVENT_WEIGHTS, with_default_weights


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="POLYREC_", env_ignore_empty=True, extra="forbid", frozen=True)

    store_url: SecretStr | None = None
    user_ttl_days: float | None = Field(None, gt=0)
    event_weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = EVENT_WEIGHTS

    encoder: str = "causal"
    interests: int = Field(4, ge=1, le=16)
    ranker: bool = True
    seed: int = Field(0, ge=0)
    max_epochs: int | None = Field(None, ge=1)
    max_training_events: int = Field(15_000_000, ge=1000)  # the newest; training's memory follows it
    shards: int | None = Field(None, ge=1, le=256)
    keep_models: int = Field(5, ge=2)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    workers: int = Field(1, ge=1)
    monitor_key: SecretStr | None = None
    read_key: SecretStr | None = None
    write_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    token_secret: SecretStr | None = None
    public_key: SecretStr | None = None  # after the secrets, which it is compared with
    public_events_per_minute: int = Field(600, ge=1)
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split_commas)] = []
    guarded: bool = False
    allowed_origins: CommaList = []
    allowed_hosts: CommaList = []
    storefront: bool = False  # set by `polyrec demo`
    access_log: bool = False
    impressions: bool = True
    impression_days: int = Field(30, ge=1)
    impression_megabytes: int = Field(5000, ge=1)
    attribution_hours: float = Field(24, gt=0, le=8760)

    @field_validator("event_weights")
    @classmethod
    def _extend_defaults(cls, weights: dict[str, float]) -> dict[str, float]:
        return with_default_weights(weights)

    @field_validator("public_key")
    @classmethod
    def _is_no_secret(cls, key: SecretStr | None, earlier: ValidationInfo) -> SecretStr | None:
        for name, value in earlier.data.items():
            if (
                key
                and isinstance(value, SecretStr)
                and value.get_secret_value().strip() == key.get_secret_value().strip()
            ):
                raise ValueError(f"anyone can read it in a web page, so it must differ from {name}")
        return key


def load_settings(home: Path, **flags: Any) -> Settings:
    """Flags that are None were not given."""
    path = home / "polyrec.toml"
    try:
        from_file = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
        given = {name: value for name, value in flags.items() if value is not None}
        return Settings(**from_file | EnvSettingsSource(Settings)() | given)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PolyrecError(f"{path} is not valid UTF-8 TOML: {error}. Correct or remove the file.") from None
    except SettingsError as error:
        raise PolyrecError(f"A POLYREC_* variable should hold JSON: {error}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise PolyrecError(
            f"Setting {name}: {problem['msg']}. Correct its flag, POLYREC_{name.upper()} or {path}."
        ) from None
