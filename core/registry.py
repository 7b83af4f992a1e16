"""The home's model versions, and which one is live."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from polyrec.core.bundle import MANIFEST, REPORT, read_manifest, verify
from polyrec.core.errors import BundleError
from polyrec.core.experiment_file import versions_in_use
from polyrec.core.home import MODELS_LOCK, Home, write_atomically


class Registry:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._pointer = home.models_dir / "live.json"

    def live(self) -> str | None:
        return self._read_pointer().get("live")

    def previous(self) -> str | None:
        return self._read_pointer().get("previous")

    def versions(self) -> list[str]:
        """Oldest first."""
        return sorted(path.parent.name for path in self._home.models_dir.glob(f"[0-9]*/{MANIFEST}"))

    def path(self, version: str) -> Path:
        if version not in self.versions():
            raise BundleError(f"There is no model version {version!r}. `polyrec models list` shows the versions.")
        return self._home.models_dir / version

    def path_or_live(self, version: str | None = None) -> Path:
        if not (version := version or self.live()):
            raise BundleError(f"{self._home.path} has no trained model. Run `polyrec train --events FILE` first.")
        return self.path(version)

    def next_version(self) -> str:
        """A name that sorts after every other. Hold the home's training lock until it is used."""
        number = max((int(version.partition("-")[0]) for version in self.versions()), default=0) + 1
        return f"{number:06d}-{datetime.now(UTC):%Y%m%dT%H%M%S}"

    def promote(self, version: str) -> None:
        with self._home.lock(MODELS_LOCK):
            self._point_at(version)

    def rollback(self) -> str:
        """Swaps the live version and the one before, and returns the new live one."""
        with self._home.lock(MODELS_LOCK):
            if not (version := self.previous()):
                raise BundleError("No model was live before this one. Promote a version by name instead.")
            self._point_at(version)
        return version

    def prune(self, keep: int) -> None:
        """Removes all but the newest versions, the live one, the one before, and those in running experiments."""
        with self._home.lock(MODELS_LOCK):
            needed = {self.live(), self.previous(), *versions_in_use(self._home)}
            for version in set(self.versions()[:-keep]) - needed:
                self.path(version).rename(self._home.models_dir / f".pruned-{version}")
            for folder in self._home.models_dir.glob(".pruned-*"):
                shutil.rmtree(folder, ignore_errors=True)

    def describe(self) -> list[dict[str, Any]]:
        """Every readable version, oldest first."""
        live, previous, described = self.live(), self.previous(), []
        for version in self.versions():
            folder = self._home.models_dir / version
            try:
                manifest, report = read_manifest(folder), json.loads((folder / REPORT).read_bytes())
            except (BundleError, OSError, ValueError):
                continue
            described.append(
                {
                    "version": version,
                    "live": version == live,
                    "previous": version == previous,
                    "created_at": datetime.fromtimestamp(manifest.created_at, UTC).isoformat(timespec="seconds"),
                    "encoder": manifest.encoder,
                    "items": manifest.items,
                    "report": report,
                }
            )
        return described

    def _point_at(self, version: str) -> None:
        verify(self.path(version))
        if version != (live := self.live()):
            write_atomically(self._pointer, json.dumps({"live": version, "previous": live}).encode())

    def _read_pointer(self) -> dict[str, str | None]:
        try:
            return json.loads(self._pointer.read_bytes())
        except FileNotFoundError:
            return {}
