"""An image's configuration as the files from which enroot and Apptainer start a container."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace

from imagebuild import resources
from imagebuild.exporting.root_filesystem import Additions
from imagebuild.oci.image_config import ImageConfig
from imagebuild.text.quoting import Code, for_shell

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# In /etc/environment, enroot drops its own names, strips the quotes around a value, fills in
# ${NAME} from the host, and reads one line at a time. It has no way to escape any of that.
_CHANGED_BY_ENROOT = re.compile(r"""^ENROOT_|^\w+=["'].*["']\s*$|\$\{\w+\}|\n""")
_APPTAINER_VARIABLES = ".singularity.d/env/10-docker2singularity.sh"
_APPTAINER_RUN = ".singularity.d/runscript"
_MOUNT_POINTS = ("dev", "home", "proc", "sys", "tmp", "var", "var/tmp")
_WITHOUT_OVERLAY = """#!/bin/sh
echo "error: this SIF's overlay was not mounted. Export the image without --layered." >&2
exit 1
"""


def for_enroot(config: ImageConfig) -> Additions:
    """Return /etc/environment, /etc/rc and /etc/fstab."""
    variables = _variables(config)
    lines = {name: f"{name}={value}" for name, value in variables.items()}
    awkward = {name: variables[name] for name in lines if _CHANGED_BY_ENROOT.search(lines[name])}
    rc = resources.render(
        "enroot-rc",
        defaults=_as_defaults(awkward),
        path=variables.get("PATH"),
        workdir=config.settings.get("WorkingDir", "/"),
        start=_start(config),
    )
    files = {
        "etc/environment": "".join(f"{lines[name]}\n" for name in lines if name not in awkward),
        "etc/fstab": "".join(map(_volume_mount, sorted(config.settings.get("Volumes", ())))),
        "etc/rc": rc,
        "etc/rc.local": "# /etc/rc reads this file just before it starts the command.\n",
    }
    return Additions(files, _MOUNT_POINTS)


def for_apptainer(config: ImageConfig) -> Additions:
    """Return the files of /.singularity.d. Apptainer knows each by its name."""
    files = {
        _APPTAINER_VARIABLES: f"#!/bin/sh\n{_as_defaults(_variables(config))}",
        # Apptainer applies --env after this file, and --rocm mounts libraries in that folder.
        ".singularity.d/env/99-base.sh": "#!/bin/sh\n"
        'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs"\n',
        ".singularity.d/labels.json": json.dumps(config.settings.get("Labels", {}), indent=2),
        _APPTAINER_RUN: resources.render(
            "apptainer-run", workdir=config.settings.get("WorkingDir", "/"), start=_start(config)
        ),
    }
    return Additions(files, (*_MOUNT_POINTS, ".singularity.d/libs"))


def for_apptainer_base() -> Additions:
    """Return what the base of a layered SIF gets. The overlay replaces each of these files.

    Where Apptainer unpacks a SIF it drops the overlay, and a job must not run on the bare base.
    """
    additions = for_apptainer(ImageConfig({}))
    return replace(additions, files={**additions.files, _APPTAINER_VARIABLES: _WITHOUT_OVERLAY})


def for_apptainer_inspect(config: ImageConfig) -> str:
    """Return the JSON from which `apptainer inspect` answers without starting a container."""
    files = for_apptainer(config).files
    attributes = {
        "labels": config.settings.get("Labels", {}),
        "environment": {f"/{_APPTAINER_VARIABLES}": files[_APPTAINER_VARIABLES]},
        "runscript": files[_APPTAINER_RUN],
    }
    return json.dumps({"type": "container", "data": {"attributes": attributes}})


def lost_variables(config: ImageConfig) -> list[str]:
    """Return the image's variables whose names neither runtime can take, such as `a.b`."""
    return sorted(config.environment.keys() - _variables(config).keys())


def _variables(config: ImageConfig) -> dict[str, str]:
    return {name: value for name, value in config.environment.items() if _NAME.fullmatch(name)}


def _as_defaults(variables: Mapping[str, str]) -> Code:
    """Return shell code that sets each variable, unless the runtime's user has set it."""
    lines = [
        f'[ -n "${{{name}+set}}" ] || export {name}={for_shell(value)}\n'
        for name, value in variables.items()
    ]
    return Code("".join(lines))


def _start(config: ImageConfig) -> Code:
    """Return shell code that runs the entry point, on the script's arguments or on the command."""
    entry_point = config.settings.get("Entrypoint", [])
    command = config.settings.get("Cmd") or ([] if entry_point else ["/bin/sh"])
    lines = [f"[ $# -gt 0 ] || set -- {for_shell(command)}"] if command else []
    lines.append(f'exec {for_shell(entry_point)} "$@"' if entry_point else 'exec "$@"')
    return Code("\n".join(lines))


def _volume_mount(folder: str) -> str:
    """Return a line of fstab that keeps a VOLUME writable when the root is not."""
    path = re.sub(r"[ \t\n\\]", lambda found: f"\\{ord(found[0]):03o}", folder)
    return f"${{ENROOT_ROOTFS}}{path} {path} none x-create=dir,bind,rw,nosuid,nodev\n"
