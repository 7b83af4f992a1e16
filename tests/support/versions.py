"""More model versions for a home, without training."""

import json
import shutil

from polyrec.core.bundle import REPORT, read_manifest, seal


def add_version(registry, report=None, **manifest):
    """A copy of the live model, with these changes to its report and its manifest."""
    version, live = registry.next_version(), registry.path_or_live()
    folder = shutil.copytree(live, live.with_name(".copy"))
    (folder / REPORT).write_text(json.dumps(registry.report(live.name) | {"version": version} | (report or {})))
    seal(folder, read_manifest(folder).model_copy(update={"version": version, **manifest}))
    folder.rename(live.with_name(version))
    return version
