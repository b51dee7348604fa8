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
from ..system.spelling import command
from .tolerance import Tolerance

FORMAT = 2  # goes up when a reader that ignored the new fields would give wrong answers
NAME = "manifest.json"
SEEN = "seen.npy"  # hashes of the training and validation samples
INT8_NOTES = "int8.json"  # how the accuracy budget was met, and each layer's error
RUNNER = "bin/radaredge-run"  # built for the bundle's board, if it has compiled variants
MEASUREMENTS = "measurements"  # a folder outside the checksums
RUNNER_CHOICE = f"{MEASUREMENTS}/runner-default"  # the name of the variant that deploy chose for it


@dataclass(frozen=True)
class Build:
    """A compiled variant's library for one board."""

    file: str
    arch: str
    needs: tuple[str, ...]  # CPU features, as Linux names them
    glibc: str
    qemu_cpu: str


@dataclass(frozen=True)
class RecordedScores:
    """The variant's scores for the test vectors are what its own runtime answered at export."""

    runtime: str  # its release, and the kind of machine
    # Elsewhere, only these vectors count: all within the variant's tolerance, most within this.
    steady_vectors: list[int]
    usual: Tolerance


@dataclass(frozen=True)
class Variant:
    file: str
    tolerance: Tolerance  # against the test vectors
    verified: list[str]  # "host", "qemu"; a pass on a board is kept with that board's measurements
    builds: dict[str, Build] = field(default_factory=dict)  # of compiled code, by board
    validation: dict[str, float] = field(default_factory=dict)  # measured accuracy
    within_budget: bool = True
    bit_exact: bool = False  # its int8 layers must equal the integer reference
    recording: RecordedScores | None = None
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

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "origin": self.origin.to_json()}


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
        intact = fields.pop("checksum") == checksum_of(fields)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        intact = False
    if not intact:
        raise InputError(f"{path}: is damaged, edited or not a bundle's; copy or export the bundle again")
    for name, digest in fields["files"].items():
        file = folder / name
        if not file.is_file() or sha256_of(file.read_bytes()) != digest:
            cause = "does not match its checksum" if file.exists() else "is missing"
            raise InputError(f"{file}: {cause}, so the bundle is damaged; copy or export it again")
    variants = {name: _variant(entry) for name, entry in fields["variants"].items()}
    spec = InputSpec.from_json(_known(InputSpec, fields["input"]))
    origin = Origin.from_json(fields["origin"])
    return Manifest(**{**_known(Manifest, fields), "input": spec, "variants": variants, "origin": origin})


def _variant(entry: dict[str, Any]) -> Variant:
    recording = entry.get("recording")
    parts = {
        "tolerance": _tolerance(entry["tolerance"]),
        "builds": {board: _build(build) for board, build in entry["builds"].items()},
        "recording": _recording(recording) if recording else None,
    }
    return Variant(**{**_known(Variant, entry), **parts})


def _tolerance(entry: dict[str, Any]) -> Tolerance:
    return Tolerance(**_known(Tolerance, entry))


def _recording(entry: dict[str, Any]) -> RecordedScores:
    return RecordedScores(**{**_known(RecordedScores, entry), "usual": _tolerance(entry["usual"])})


def _build(entry: dict[str, Any]) -> Build:
    needs = entry["needs"]  # one string in format 1
    return Build(
        **{**_known(Build, entry), "needs": tuple(needs.split() if isinstance(needs, str) else needs)}
    )


def _known(kind: type, fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that a later release added to the same format."""
    names = {known.name for known in dataclasses.fields(kind)}
    return {name: value for name, value in fields.items() if name in names}


def checksum_of(fields: dict[str, Any]) -> str:
    return sha256_of(json.dumps(json.loads(json.dumps(fields)), sort_keys=True).encode())


def sha256_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
