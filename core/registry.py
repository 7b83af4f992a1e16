"""The home's model versions, and which one is live."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from polyrec.core.bundle import MANIFEST, REPORT, read_manifest, verify
from polyrec.core.errors import BundleError, PolyrecError
from polyrec.core.experiment_file import ended_by_switch, running_experiments, stop_experiment, versions_in_use
from polyrec.core.home import MODELS_LOCK, Home, write_atomically


class Registry:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._pointer = home.models_dir / "live.json"

    def live(self) -> str | None:
        return self._read_pointer().get("live")

    def previous(self) -> str | None:
        return self._read_pointer().get("previous")

    def rolled_back_to(self) -> str | None:
        """The live version, while it is live because somebody went back to it."""
        return self._read_pointer().get("rolled_back_to")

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

    def promote(self, version: str, *, same_model: bool = False) -> dict[str, str]:
        """Returns the experiments that this stopped, each with the reason.

        Going back to an older version is a rollback. A copy of the live one (`same_model`) inherits its standing.
        """
        with self._home.lock(MODELS_LOCK):
            going_back = self._is_older(version)
            return self._point_at(version, going_back, going_back or (same_model and bool(self.rolled_back_to())))

    def rollback(self, expected: str | None = None) -> dict[str, str]:
        """Promotes the version that was live before, which must be `expected` if that is given."""
        with self._home.lock(MODELS_LOCK):
            return self._point_at(self.rollback_target(expected), withdraw=True, rolled_back=True)

    def rollback_target(self, expected: str | None = None) -> str:
        if not (version := self.previous()):
            raise BundleError("No model was live before this one. Promote a version by name instead.")
        if expected and expected != version:
            raise BundleError(
                f"A rollback would now serve {version}, and not {expected}, so nothing was changed. "
                "Look at the versions again, or promote one by name."
            )
        return version

    def experiments_ended_by(self, version: str, rolling_back: bool = False) -> dict[str, str]:
        """The running experiments that a switch to this version would stop, each with the reason."""
        live = self.live()
        withdrawn = live if rolling_back or self._is_older(version) else None
        try:
            return {} if version == live else ended_by_switch(running_experiments(self._home), version, withdrawn)
        except PolyrecError:
            return {}  # a damaged list of experiments must not stand in the way of a rollback

    def prune(self, keep: int) -> None:
        """Removes all but the newest versions, the live one, the one before, and those in running experiments."""
        with self._home.lock(MODELS_LOCK):
            needed = {self.live(), self.previous(), *versions_in_use(self._home)}
            for version in set(self.versions()[:-keep]) - needed:
                self.path(version).rename(self._home.models_dir / f".pruned-{version}")
            for folder in self._home.models_dir.glob(".pruned-*"):
                shutil.rmtree(folder, ignore_errors=True)

    def report(self, version: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path(version) / REPORT).read_bytes()))
        except (OSError, ValueError, TypeError):
            raise BundleError(f"Model {version} is damaged: {REPORT} cannot be read. Train again.") from None

    def describe(self) -> list[dict[str, Any]]:
        """Every version, oldest first. One whose manifest or report cannot be read has a `problem`."""
        live, previous, described = self.live(), self.previous(), []
        for version in self.versions():
            facts: dict[str, Any] = {"version": version, "live": version == live, "previous": version == previous}
            try:
                manifest = read_manifest(self.path(version))
                created_at = datetime.fromtimestamp(manifest.created_at, UTC).isoformat(timespec="seconds")
                facts |= {"created_at": created_at, "encoder": manifest.encoder, "items": manifest.items}
                facts["report"] = self.report(version)
            except BundleError as error:
                facts["problem"] = str(error)
            described.append(facts)
        return described

    def _is_older(self, version: str) -> bool:
        return version < (self.live() or "")

    def _point_at(self, version: str, withdraw: bool, rolled_back: bool) -> dict[str, str]:
        verify(self.path(version))
        ended = self.experiments_ended_by(version, withdraw)
        for name, reason in ended.items():
            stop_experiment(self._home, name, reason)
        if version != (live := self.live()):
            pointer = {"live": version, "previous": live, "rolled_back_to": version if rolled_back else None}
            write_atomically(self._pointer, json.dumps(pointer).encode())
        return ended

    def _read_pointer(self) -> dict[str, str | None]:
        try:
            return json.loads(self._pointer.read_bytes())
        except FileNotFoundError:
            return {}
