"""What a service reads: the source and its settings, and the frames that a bundle takes from it."""

import termios
from collections.abc import Sequence
from dataclasses import dataclass
from operator import lt
from typing import Any

from ..edge.manifest import RUNNER, Manifest
from ..edge.streams.raw import framing
from ..recordings.samples import InputSpec
from ..recordings.stacks import squeezed
from ..system.spelling import option

DEFAULT_TYPE = "float32"


@dataclass(frozen=True)
class Source:
    """In a request, None keeps what the live release has."""

    path: str | None = None
    value_type: str | None = None
    baud: int | None = None
    chip_size: Sequence[int] | None = None  # height and width, of chips that are sent larger than the crop

    def over(self, live: "Source") -> "Source":
        if self.path not in (None, live.path):
            return self
        return Source(
            live.path,
            self.value_type or live.value_type,
            self.baud or live.baud,
            self.chip_size or live.chip_size,
        )


def is_standard_rate(baud: int) -> bool:
    """Whether the runner can set it."""
    return baud >= 1200 and baud != 1800 and hasattr(termios, f"B{baud}")


@dataclass(frozen=True)
class Intake:
    """How a bundle's runner takes frames."""

    spec: InputSpec
    has_runner: bool
    streams: bool  # the runner of a format 1 bundle only classifies whole samples, as training saw them

    @classmethod
    def of(cls, manifest: Manifest) -> "Intake":
        return cls(manifest.input, RUNNER in manifest.files, manifest.format > 1)

    def obstacle(self, source: Source) -> str | None:
        """Why a service could not give the answers of `radaredge stream`."""
        if not self.has_runner:
            return "it has no compiled variant, so it has no runner for a service"
        if not self.streams and (self.spec.window or self.spec.reading.iq_order == "qi"):
            step = "cut windows" if self.spec.window else "exchange I and Q"
            return f"its runner is too old to {step} for a service; export it again"
        if source.chip_size and not (self.streams and self.spec.crop):
            way_out = "export it again" if self.spec.crop else f"leave out {option('frame_shape')}"
            return f"it cannot crop chips of {shape_text(source.chip_size)}; {way_out}"
        if source.chip_size and any(map(lt, source.chip_size, self.spec.shape[-2:])):
            return (
                f"chips of {shape_text(source.chip_size)} are smaller than its crop, "
                f"{shape_text(self.spec.shape[-2:])}; see {option('frame_shape')}"
            )
        return None

    def frame(self, source: Source) -> dict[str, Any]:
        value_type = source.value_type or DEFAULT_TYPE
        shape = (*self.spec.shape[:-2], *source.chip_size) if source.chip_size else None
        frames = framing(self.spec, value_type, shape)
        return {"shape": list(frames.shape), "type": value_type, "bytes": frames.frame_bytes}

    def difference_from(self, live: "Intake", source: Source) -> str | None:
        """Raw frames have no markers, so a source that was set up for other frames would be misread."""
        new, old = (tuple(intake.frame(source)["shape"]) for intake in (self, live))
        if squeezed(new) != squeezed(old):
            return f"it takes frames of {shape_text(new)} values, and the live release {shape_text(old)}"
        columns, live_columns = self.spec.reading.columns, live.spec.reading.columns
        if columns and live_columns and columns != live_columns:
            return "it takes other columns than the live release, or the same in another order"
        return None


def shape_text(shape: Sequence[int]) -> str:
    return "x".join(str(size) for size in shape if size != 1) or "1"
