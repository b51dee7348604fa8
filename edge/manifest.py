"""A bundle's manifest.json, and the checksums that tie the bundle's files to it."""

import dataclasses
import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..recordings.samples import InputSpec
from ..system.errors import InputError
from ..system.origin import Origin
from ..system.spelling import command, option
from .measured_files import MEASUREMENTS, measured_files
from .tolerance import Tolerance

FORMAT = 2  # goes up when a reader that ignored the new fields would give wrong answers
NAME = "manifest.json"
SEEN = "seen.npy"  # hashes of the training and validation samples
INT8_NOTES = "int8.json"  # how the accuracy budget was met, and each layer's error
RUNNER = "bin/radaredge-run"  # built for the bundle's board, if it has compiled variants
RUNNER_CHOICE = f"{MEASUREMENTS}/runner-default"  # the name of the variant that deploy chose for it
# Until a machine has been measured, the first of these that runs on it is the default.
VARIANTS = (
    "native-int8",
    "native-fp16",
    "native-fp32",
    "treelite",
    "tflite-fp32",
    "onnx-fp32",
    "tflite-int8",
    "onnx-int8",
)
GPU_VARIANT = "onnx-fp32"


@dataclass(frozen=True)
class Build:
    """A compiled variant's library for one board."""

    file: str
    arch: str
    needs: tuple[str, ...]  # CPU features, as Linux names them
    glibc: str
    qemu_cpu: str


@dataclass(frozen=True)
class Recording:
    """The variant's scores for the test vectors are what its own runtime answered at export."""

    runtime: str  # its release, and the kind of machine
    steady_vectors: list[int]  # those that any other release or machine is held to


@dataclass(frozen=True)
class Variant:
    file: str
    tolerance: Tolerance  # against the test vectors
    verified: list[str]  # "host", "qemu"; a pass on a board is kept with that board's measurements
    builds: dict[str, Build] = field(default_factory=dict)  # of compiled code, by board
    validation: dict[str, float] = field(default_factory=dict)  # measured accuracy
    within_budget: bool = True
    bit_exact: bool = False  # its int8 layers must equal the integer reference
    recording: Recording | None = None
    signed_file: str | None = None  # ONNX with int8 weights, for CPUs that are fastest and exact with them


@dataclass(frozen=True)
class Manifest:
    classes: list[str]
    input: InputSpec
    scores: str  # "probabilities", or "logits" for an imported model that ends without a softmax
    board: str
    variants: dict[str, Variant]
    left_out: dict[str, str]  # variant -> why
    origin: Origin
    versions: dict[str, str]
    files: dict[str, str] = field(default_factory=dict)  # path -> SHA-256
    format: int = FORMAT  # of the file that was read
    reached_classes: list[str] | None = None  # by the test vectors; format 1 does not say


def precision_of(variant: str) -> str:
    return "fp32" if variant == "treelite" else variant.partition("-")[2]


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """Seal the folder as it now stands."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
    files = {path.relative_to(folder).as_posix(): _digest(path.read_bytes()) for path in paths}
    fields = {
        "format": manifest.format,
        **asdict(manifest),
        "origin": manifest.origin.to_json(),
        "files": files,
    }
    (folder / NAME).write_text(json.dumps({**fields, "checksum": _seal(fields)}, indent=1), encoding="utf-8")


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a bundle whose every file is as it was written."""
    path = folder / NAME
    if not path.is_file():
        cause = f"holds no {NAME}, so it is not a bundle" if folder.exists() else "no such folder"
        raise InputError(f"{folder}: {cause}; {command('build')} makes one")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(
                f"{path}: bundle format {fields['format']} is newer than {FORMAT}; upgrade radaredge"
            )
        intact = fields.pop("checksum") == _seal(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        intact = False
    if not intact:
        raise InputError(f"{path}: is damaged, edited or not a bundle's; copy or export the bundle again")
    for name, digest in fields["files"].items():
        file = folder / name
        if not file.is_file() or _digest(file.read_bytes()) != digest:
            cause = "does not match its checksum" if file.exists() else "is missing"
            raise InputError(f"{file}: {cause}, so the bundle is damaged; copy or export it again")
    variants = {name: _variant(entry) for name, entry in fields["variants"].items()}
    spec = InputSpec.from_json(_known(InputSpec, fields["input"]))
    origin = Origin.from_json(fields["origin"])
    return Manifest(**{**_known(Manifest, fields), "input": spec, "variants": variants, "origin": origin})


def _variant(entry: dict[str, Any]) -> Variant:
    recording = entry.get("recording")
    parts = {
        "tolerance": Tolerance(**_known(Tolerance, entry["tolerance"])),
        "builds": {board: _build(build) for board, build in entry["builds"].items()},
        "recording": Recording(**_known(Recording, recording)) if recording else None,
    }
    return Variant(**{**_known(Variant, entry), **parts})


def _build(entry: dict[str, Any]) -> Build:
    needs = entry["needs"]  # one string in format 1
    return Build(
        **{**_known(Build, entry), "needs": tuple(needs.split() if isinstance(needs, str) else needs)}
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
        if file.suffix in (".c", ".h") and file.is_file() and _digest(file.read_bytes()) != digest:
            raise InputError(
                f"{folder}: its {name} has been edited; move that file or choose another {option('out')}"
            )
    return [NAME, *digests, RUNNER_CHOICE, *measured_files(folder)]


def _known(kind: type, fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that a later release added to the same format."""
    names = {known.name for known in dataclasses.fields(kind)}
    return {name: value for name, value in fields.items() if name in names}


def _seal(fields: dict[str, Any]) -> str:
    return _digest(json.dumps(json.loads(json.dumps(fields)), sort_keys=True).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
