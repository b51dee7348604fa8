"""Sealing a bundle's files, and telling them from the user's."""

import json
from pathlib import Path

from ..edge.manifest import FORMAT, NAME, RUNNER_CHOICE, Manifest, checksum_of, sha256_of
from ..system.errors import InputError
from ..system.spelling import option
from .measured_files import measured_files


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """Seal the folder as it now stands."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
    files = {path.relative_to(folder).as_posix(): sha256_of(path.read_bytes()) for path in paths}
    fields = {
        "format": manifest.format,
        **manifest.to_json(),
        "files": files,
    }
    (folder / NAME).write_text(
        json.dumps({**fields, "checksum": checksum_of(fields)}, indent=1), encoding="utf-8"
    )


def owned_files(folder: Path) -> list[str]:
    """What export may replace, in a bundle that may well be damaged."""
    try:
        fields = json.loads((folder / NAME).read_bytes())
        if "variants" not in fields or fields["format"] > FORMAT:
            return []
        digests = dict(fields["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    for name, digest in digests.items():
        # A model or a library that differs is damaged. C source that differs is somebody's work.
        file = folder / name
        if file.suffix in (".c", ".h") and file.is_file() and sha256_of(file.read_bytes()) != digest:
            raise InputError(
                f"{folder}: its {name} has been edited; move that file or choose another {option('out')}"
            )
    return [NAME, *digests, RUNNER_CHOICE, *measured_files(folder)]
