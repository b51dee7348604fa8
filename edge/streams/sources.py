"""Where a stream's frames come from: a recording, bytes, lines of text, datagrams or Python arrays."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..readers import Recording, format_marked
from ..readers.recording import PIECE_BYTES, Array, check_size
from ..readers.tables import MAX_LINE_CHARACTERS
from ..samples import Floats, InputSpec, fit, frames_in
from ..stacks import stacked_in

TEXT = "text"
ENCODINGS = ("float32", "float64", "int8", "uint8", "int16", "uint16", "int32", TEXT)
_NUMBERS_AS_TEXT = re.compile(rb"(?=.*\d[\s,;]+-?\d)[-+.,;eE\d\s\[\]]{16,}", re.DOTALL)


class Frames(NamedTuple):
    values: Floats  # (n, *frame)
    arrived_s: float | None = None  # on the monotonic clock, where the source has deadlines


class Fault(NamedTuple):
    """One frame that could not be read."""

    cause: str


class Gap(NamedTuple):
    """Frames that were sent and lost."""

    frames: int


Block = Frames | Fault | Gap


@dataclass(frozen=True)
class Framing:
    """How frames without a header lie in bytes: little-endian values in C order, or a line of text each."""

    spec: InputSpec  # of one frame, which is a whole sample unless the model has windows
    encoding: str
    shape: tuple[int, ...]  # as sent, with I and Q as a last axis

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.encoding).itemsize

    def decode(self, content: bytes) -> Iterator[Block]:
        """Whole frames, or whole lines."""
        if self.encoding == TEXT:
            yield from self._lines(content.splitlines())
        elif len(content) % self.frame_bytes:
            yield Fault(f"has {len(content):,} bytes, but a frame has {self.frame_bytes:,}")
        elif content:
            yield self._frames(np.frombuffer(content, np.dtype(self.encoding).newbyteorder("<")))

    def _frames(self, values: ArrayLike) -> Frames:
        return Frames(fit(np.reshape(values, (-1, *self.shape)), self.spec, "the frame"))

    def _lines(self, lines: list[bytes]) -> Iterator[Block]:
        good: list[Array] = []
        for line in filter(bytes.strip, lines):
            try:
                good.append(self._numbers(line.decode("utf-8-sig").strip()))
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                if good:
                    yield self._frames(good)
                good = []
                yield Fault(str(error)[:200])
        if good:
            yield self._frames(good)

    def _numbers(self, line: str) -> Array:
        cells = json.loads(line) if line.startswith("[") else re.split(r"\s*[,;]\s*|\s+", line.rstrip(",;"))
        values = np.array(cells, np.float64)
        if values.size != math.prod(self.shape):
            raise ValueError(f"has {values.size:,} values, but a frame has {math.prod(self.shape):,}")
        if values.ndim > 1 and values.squeeze().shape != tuple(size for size in self.shape if size != 1):
            raise ValueError(f"has shape {values.shape}, but a frame has {self.shape}")
        return values.ravel()


def frame_spec(spec: InputSpec) -> InputSpec:
    """A frame of a model with windows is taken as a sample of one step."""
    return InputSpec((1, *spec.shape[1:]), spec.dtype, False, spec.allow_missing) if spec.window else spec


def framing(spec: InputSpec, encoding: str, shape: tuple[int, ...] | None) -> Framing:
    """`shape` is for chips that are sent larger than the model's crop."""
    if encoding not in ENCODINGS:
        raise InputError(f"--encoding is one of {', '.join(ENCODINGS)}, not {encoding!r}")
    frame = frame_spec(spec)
    sent = frame.float_shape if shape is None else (*shape, 2) if spec.dtype == "complex64" else shape
    check_size("--frame-shape", sent, np.float64)
    fit(np.empty((0, *sent)), frame, "--frame-shape")
    return Framing(frame, encoding, sent)


def from_recording(recording: Recording, spec: InputSpec) -> Iterator[Block]:
    if spec.window:
        pieces: Iterable[Array] = frames_in(recording, spec).pieces()
    else:
        pieces = (piece for _, piece in stacked_in(recording, spec))
    return (Frames(fit(piece, frame_spec(spec), recording.source)) for piece in pieces)


def from_arrays(items: Iterable[ArrayLike], spec: InputSpec) -> Iterator[Block]:
    """Each item is a frame, or a block of them as a sound card gives. It is copied, so its buffer is free."""
    frame = frame_spec(spec)
    for item in items:
        try:
            values = np.array(item)
            rank = len(spec.shape if values.dtype.kind == "c" else spec.float_shape)
            is_block = values.ndim == (rank if spec.window else rank + 1)
            block: Block = Frames(fit(values if is_block else values[None], frame, "the frame"))
        except ValueError as error:
            block = Fault(str(error))
        yield block


def from_bytes(file: IO[bytes], frames: Framing, name: str) -> Iterator[Block]:
    """Nothing is read ahead, so a pipe is the queue and its writer waits while it is full."""
    # read1 gives what there is, where read would wait for all that was asked.
    read: Callable[[int], bytes] = getattr(file, "read1", file.read)
    chunks = iter(lambda: read(PIECE_BYTES), b"")
    return _by_line(chunks, frames) if frames.encoding == TEXT else _by_size(chunks, frames, name)


def _by_size(chunks: Iterable[bytes], frames: Framing, name: str) -> Iterator[Block]:
    pending = bytearray()
    for place, chunk in enumerate(chunks):
        if not place:
            _check_raw(chunk, frames, name)
        pending += chunk
        whole = len(pending) - len(pending) % frames.frame_bytes
        yield from frames.decode(bytes(pending[:whole]))
        del pending[:whole]
    yield from frames.decode(bytes(pending))


def _check_raw(start: bytes, frames: Framing, name: str) -> None:
    """Any bytes can be taken for numbers, so the likely mistakes are looked for."""
    if found := format_marked(start):
        raise InputError(f"{name}: its content is {found.name}, not raw frames; give the file by its name")
    if frames.encoding not in ("int8", "uint8") and _NUMBERS_AS_TEXT.fullmatch(start[:1024]):
        raise InputError(f"{name}: is text, not raw {frames.encoding} values; add --encoding text")


def _by_line(chunks: Iterable[bytes], frames: Framing) -> Iterator[Block]:
    pending, too_long = bytearray(), False
    for chunk in chunks:
        if too_long:
            _, newline, chunk = chunk.partition(b"\n")
            too_long = not newline
        lines, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield from frames.decode(bytes(pending + lines))
            pending.clear()
        pending += rest
        if len(pending) > MAX_LINE_CHARACTERS:
            yield Fault(f"is a line of more than {MAX_LINE_CHARACTERS:,} characters")
            pending, too_long = bytearray(), True
    yield from frames.decode(bytes(pending))
