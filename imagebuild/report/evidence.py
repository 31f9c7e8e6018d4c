"""The evidence folder: the reports that every run writes beside its logs, for CI to upload."""

from collections.abc import Sequence
from pathlib import Path

from imagebuild.host import disk
from imagebuild.host.machine import Machine
from imagebuild.report import html, junit, surroundings
from imagebuild.results.documents import as_json
from imagebuild.results.recipe_result import RecipeResult
from imagebuild.results.tier import GPU_TIERS


def write(results: Sequence[RecipeResult], host: Machine) -> Path:
    """Write the reports into the run's folder, and return that folder."""
    checks = [check for result in results for check in result.checks]
    used_gpus = any(check.tier in GPU_TIERS and check.log for check in checks)
    files = {
        "result.json": as_json({"recipes": results}),
        "junit.xml": junit.render(results),
        "report.html": html.of_run(results, host.run_folder),
        "environment.txt": surroundings.render(host.arguments, host.environ),
        "devices.txt": host.describe_devices(with_smi=used_gpus),
    }
    for name, text in files.items():
        disk.write(host.run_folder / name, text.encode(errors="replace"))
    return host.run_folder
