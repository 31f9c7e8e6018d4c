"""What a run leaves beside its logs, whatever its outcome: one folder for CI to upload."""

import json
from collections.abc import Sequence
from pathlib import Path

from imagebuild.host import disk
from imagebuild.host.interface import Host
from imagebuild.report import documents, html, junit, surroundings
from imagebuild.results.recipe_result import RecipeResult


def write(results: Sequence[RecipeResult], host: Host) -> Path:
    used_gpus = any(c.tier == "gpu" and c.log for result in results for c in result.checks)
    files = {
        "result.json": json.dumps(documents.run(results), indent=2) + "\n",
        "junit.xml": junit.render(results),
        "report.html": html.of_run(results, host.run_folder),
        "environment.txt": surroundings.render(host.arguments, host.environ),
        "devices.txt": host.describe_devices(with_smi=used_gpus),
    }
    for name, text in files.items():
        disk.write(host.run_folder / name, text.encode(errors="replace"))
    return host.run_folder
