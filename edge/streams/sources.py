"""Where a stream's frames come from: a recording, bytes, lines of text, datagrams or Python arrays."""

import errno
import math
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...recordings.as_read import for_model
from ...recordings.readers import Reading, Recording, format_marked
from ...recordings.readers.recording import PIECE_BYTES, Array
from ...recordings.readers.records import MAX_LINE_CHARACTERS
from ...recordings.readers.text_frames import TextFrames
from ...recordings.resampling import LiveResampler, Resampler
from ...recordings.samples import Floats, InputSpec, cut_stack_in, fit, frames_in
from ...recordings.sensors.ti_packets import MAGIC
from ...recordings.stacks import stacked_in
from ...system.errors import InputError
from ...system.spelling import option
from .raw import TEXT, Framing

_LARGE_FRAME = 2**12  # values
_NUMBERS_AS_TEXT = re.compile(rb"(?=.*\d[\s,;]+-?\d)[-+.,;eE\d\s\[\]]{16,}", re.DOTALL)


class Frames(NamedTuple):
    values: Floats  # (n, *frame)
    arrived_s: float | None = None  # on the monotonic clock, where the source has deadlines


class Borrowed(NamedTuple):
    """One unchecked frame of float32 or int16. The source may overwrite it when it makes the next block."""

    values: Array  # (1, *frame)

    def copied(self) -> Frames:
        return Frames(self.values.astype(np.float32, order="C"))


class Fault(NamedTuple):
    """One frame that could not be read."""

    cause: str


class Gap(NamedTuple):
    """Frames that were sent and lost."""

    frames: int


Block = Frames | Borrowed | Fault | Gap
Decoder = Callable[[bytes], Iterator[Block]]  # takes whole frames, or whole lines


def has_large_frames(spec: InputSpec) -> bool:
    """Such frames go one by one, uncopied. Smaller ones, and whole samples, are quicker many at a time."""
    return bool(spec.window) and math.prod(spec.float_shape[1:]) >= _LARGE_FRAME


def decoder(frames: Framing, reading: Reading) -> Decoder:
    """One for each stream, since a header holds for the lines below it."""
    if frames.encoding == TEXT:
        return partial(_from_lines, frames, TextFrames(reading, frames.shape))
    return partial(_from_raw, frames)


def _from_raw(frames: Framing, content: bytes) -> Iterator[Block]:
    if len(content) % frames.frame_bytes:
        yield Fault(f"has {len(content):,} bytes, but a frame has {frames.frame_bytes:,}")
    elif content:
        yield Frames(frames.decode(content))


def as_int16(frames: Framing, content: bytes) -> Iterator[Block]:
    if len(content) % frames.frame_bytes:
        return _from_raw(frames, content)
    return map(Borrowed, frames.decode_int16(content)[:, None])


def _from_lines(frames: Framing, text: TextFrames, content: bytes) -> Iterator[Block]:
    good: list[Array] = []
    for line in content.splitlines():
        try:
            values = text.values(line.decode())
        except ValueError as error:
            if good:
                yield Frames(frames.fitted(good))
            if isinstance(error, InputError):  # a header that the model cannot use
                raise
            good = []
            yield Fault(str(error)[:200])
        else:
            good += [] if values is None else [values]
    if good:
        yield Frames(frames.fitted(good))


def from_recording(recording: Recording, spec: InputSpec) -> Iterator[Block]:
    trained = spec.trained  # the recording was opened with the reading options
    pieces: Iterator[Array | int]
    if spec.window:
        pieces = _frames_over_time(recording, trained)
    else:
        pieces = (piece for _, piece in stacked_in(recording, trained))
    return (
        Gap(piece) if isinstance(piece, int) else as_block(piece, spec, recording.source) for piece in pieces
    )


def as_block(frames: Array, spec: InputSpec, source: str) -> Frames:
    """`frames` are as the reading options make them."""
    return Frames(spec.frame.as_recorded(fit(frames, spec.trained.frame, source)))


def _frames_over_time(recording: Recording, spec: InputSpec) -> Iterator[Array | int]:
    """Cut samples are streamed end to end. One that is shorter than the window is fitted to it."""
    if stack := cut_stack_in(recording, spec):
        return (np.concatenate(fit(piece, spec, recording.source)) for piece in stack.pieces())
    frames = frames_in(recording, spec)
    if spec.cut and len(frames) < spec.shape[0]:
        return iter(fit(frames[:][None], spec, recording.source))
    return frames.pieces_and_gaps()


def from_arrays(items: Iterable[ArrayLike], spec: InputSpec) -> Iterator[Block]:
    """Each item is a frame, or a block of them as a sound card gives. Its buffer may be used again."""
    frame, dtype = spec.frame, np.dtype(spec.dtype)
    own_shape, as_floats = spec.shape[bool(spec.window) :], (1, *frame.float_shape)
    as_they_come: dict[tuple[tuple[int, ...], np.dtype[Any]], type] = {(own_shape, dtype): np.float32}
    if spec.window:
        as_they_come |= {(spec.float_shape[1:], np.dtype(kind)): kind for kind in (np.float32, np.int16)}
    whole = for_model(items, spec) if hasattr(items, "shape") else items
    is_small = not has_large_frames(spec)
    if is_small and isinstance(whole, np.ndarray) and whole.shape[1:] == own_shape and _is_block(whole, spec):
        step = max(1, PIECE_BYTES // (4 * math.prod(as_floats)))
        whole = np.split(whole, range(step, len(whole), step))
    for item in whole:
        # A small model takes less time than the general way's checks.
        if type(item) is np.ndarray and (kind := as_they_come.get((item.shape, item.dtype))):
            yield Borrowed(np.ndarray(as_floats, kind, np.ascontiguousarray(item)))
            continue
        item = for_model(item, spec)
        try:
            values = np.array(item)
            block: Block = Frames(
                fit(values if _is_block(values, spec) else values[None], frame, "the frame")
            )
        except ValueError as error:
            block = Fault(str(error))
        yield block


def _is_block(values: Array, spec: InputSpec) -> bool:
    is_paired = values.dtype.kind == "c"
    return values.ndim + is_paired == len(spec.float_shape) + (not spec.window)


def at_model_rate(blocks: Iterable[Block], resampler: Resampler) -> Iterator[Block]:
    """Lost frames are counted at the model's rate, as all others are. None is interpolated across them."""
    live, arrived_s = LiveResampler(resampler), None
    for given in blocks:
        block = given.copied() if isinstance(given, Borrowed) else given
        if isinstance(block, Frames):
            arrived_s = block.arrived_s
            yield from (Frames(values, arrived_s) for values in live.push(block.values))
        else:
            yield from (Frames(values, arrived_s) for values in live.finish())
            yield Gap(resampler.output_length(block.frames)) if isinstance(block, Gap) else block
    yield from (Frames(values, arrived_s) for values in live.finish())


def from_bytes(file: IO[bytes], frames: Framing, decode: Decoder, name: str) -> Iterator[Block]:
    """Nothing is read ahead, so a pipe is the queue and its writer waits while it is full."""
    if frames.encoding == TEXT:
        return _by_line(_chunks(file), decode)
    return _by_size(_chunks(file), frames, decode, name, _bytes_left(file))


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    # read1 gives what there is, where read would wait for all that was asked.
    read: Callable[[int], bytes] = getattr(file, "read1", file.read)
    is_port = file.isatty()
    try:
        yield from iter(lambda: read(PIECE_BYTES), b"")
    except OSError as error:
        if not (is_port and error.errno == errno.EIO):  # how a port says that it has hung up
            raise


def _bytes_left(file: IO[bytes]) -> int | None:
    """Of a regular file."""
    with suppress(OSError):
        facts = os.fstat(file.fileno())
        # A gzip file has a descriptor too, but other bytes than those on disk.
        if stat.S_ISREG(facts.st_mode) and hasattr(file, "raw"):
            return facts.st_size - file.tell()
    return None


def _by_size(
    chunks: Iterable[bytes], frames: Framing, decode: Decoder, name: str, size: int | None
) -> Iterator[Block]:
    pending = bytearray()
    for place, chunk in enumerate(chunks):
        if not place:
            _check_raw(chunk, frames, name)
            if size is not None:
                frames.check_file(name, size, chunk)
        pending += chunk
        whole = len(pending) - len(pending) % frames.frame_bytes
        yield from decode(bytes(pending[:whole]))
        del pending[:whole]
    yield from decode(bytes(pending))


def _check_raw(start: bytes, frames: Framing, name: str) -> None:
    """Any bytes can be taken for numbers, so the likely mistakes are looked for."""
    if found := format_marked(start):
        raise InputError(f"{name}: its content is {found.name}, not raw frames; give the file by its name")
    if MAGIC in start:
        raise InputError(
            f"{name}: holds TI's packets, not raw frames; "
            "give the port as ti:///dev/ttyUSB1, or a capture as a file that ends in .dat"
        )
    if frames.encoding not in ("int8", "uint8") and _NUMBERS_AS_TEXT.fullmatch(start[:1024]):
        raise InputError(
            f"{name}: is text, not raw {frames.encoding} values; add {option('encoding', 'text')}"
        )


def _by_line(chunks: Iterable[bytes], decode: Decoder) -> Iterator[Block]:
    pending, too_long = bytearray(), False
    for chunk in (chunk.replace(b"\r", b"\n") for chunk in chunks):  # some sensors end lines with CR alone
        if too_long:
            _, newline, chunk = chunk.partition(b"\n")
            too_long = not newline
        lines, newline, rest = chunk.rpartition(b"\n")
        if newline:
            yield from decode(bytes(pending + lines))
            pending.clear()
        pending += rest
        if len(pending) > MAX_LINE_CHARACTERS:
            yield Fault(f"is a line of more than {MAX_LINE_CHARACTERS:,} characters")
            pending, too_long = bytearray(), True
    yield from decode(bytes(pending))
