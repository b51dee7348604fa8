"""Which kind of source a stream was given, and which options apply to that kind."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, cast

from numpy.typing import ArrayLike

from ...recordings.as_read import swaps_iq
from ...recordings.overrides import Overrides
from ...recordings.readers import format_of
from ...recordings.readers.formats import TI_CAPTURE, states_rate
from ...recordings.readers.infineon import recording_file
from ...recordings.resampling import Resampler, rates_differ
from ...recordings.samples import InputSpec, open_for
from ...recordings.sensors import is_sensor, open_sensor
from ...system.errors import InputError
from ...system.spelling import option
from .raw import TEXT, Framing, framing
from .sensors import check_source, from_sensor
from .serial_port import open_raw, set_up_port
from .sources import (
    Block,
    Decoder,
    as_int16,
    at_model_rate,
    decoder,
    from_arrays,
    from_bytes,
    from_recording,
    has_large_frames,
)
from .udp import SCHEME, Receiver

Source = str | os.PathLike[str] | IO[bytes] | Iterable[ArrayLike]
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")


@dataclass(frozen=True)
class Request:
    """A source for a model's input, with the options that `Stream` describes."""

    spec: InputSpec
    source: Source
    given: Overrides
    encoding: str | None
    frame_shape: tuple[int, ...] | None
    queue: int
    idle_s: float | None
    baud: int | None

    @property
    def place(self) -> str | None:
        """The path or address, unless the source is a Python object."""
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def name(self) -> str:
        return "standard input" if self.place == "-" else self.place or "the stream"

    def refuse(self, options: Mapping[str, object], kind: str) -> None:
        if given := [keyword for keyword, value in options.items() if value is not None]:
            raise InputError(f"{self.name}: {option(given[0])} does not apply to {kind}; leave it out")


@dataclass(frozen=True)
class Opened:
    blocks: Iterable[Block]
    states_rate: bool = False  # the source or the user has said how fast the frames come
    rate_hz: float | None = None  # of the frames as they are sent, if known
    address: str | None = None  # where UDP listens
    stop: Callable[[], int] | None = None  # gives the number of frames that were sent and never read


def open_source(request: Request, closing: ExitStack) -> Opened:
    """Whatever must be closed afterwards is left with `closing`."""
    place = request.place
    if place and place.startswith(SCHEME):
        return _udp(request, _resampler(request))
    if is_sensor(place):
        return _sensor(request, closing)
    request.refuse({"idle_s": request.idle_s}, "it, only to UDP and sensors")
    if place and not request.encoding and _is_recording(path := recording_file(Path(place))):
        return _recording(request, path)
    resampler = _resampler(request)
    are_arrays = place is None and not isinstance(request.source, io.IOBase)
    return _resampled(request, _arrays(request) if are_arrays else _bytes(request, closing), resampler)


def _recording(request: Request, path: Path) -> Opened:
    spec, given = request.spec, request.given
    request.refuse({"frame_shape": request.frame_shape, "baud": request.baud}, "a recording")
    given.check(spec, [path])
    recording = open_for(spec, path, given.over(spec.reading))
    is_stated = "sample_rate_hz" in given.options or states_rate(path)
    return Opened(from_recording(recording, spec), is_stated, recording.rate_hz if spec.window else None)


def _sensor(request: Request, closing: ExitStack) -> Opened:
    spec, source, given = request.spec, request.name, request.given
    framing_options = {"encoding": request.encoding, "frame_shape": request.frame_shape, "baud": request.baud}
    request.refuse({**framing_options, **given.without(["cfg"]).against(spec.reading).options}, "a sensor")
    cfg = Path(given.options["cfg"]) if "cfg" in given.options else None
    check_source(spec, source, cfg)
    sensor = closing.enter_context(open_sensor(source, cfg, spec.reading.sensor, request.idle_s))
    rate_hz = sensor.configuration.frame_rate_hz if sensor.configuration else None
    blocks = from_sensor(sensor, spec, source, ends_when_idle=request.idle_s is not None)
    may_resample = not (spec.reading.sensor or spec.has_points)  # clouds cannot be interpolated
    if may_resample and rate_hz and spec.rate_hz and rates_differ(rate_hz, spec.rate_hz):
        blocks = at_model_rate(blocks, Resampler(source, rate_hz, spec.rate_hz))
    return Opened(blocks, rate_hz is not None, rate_hz)


def _arrays(request: Request) -> Iterable[Block]:
    framing(request.spec, request.encoding or "float32", request.frame_shape)
    changed = request.given.without(["sample_rate_hz"]).against(request.spec.reading)
    request.refuse({**changed.options, "baud": request.baud}, "arrays")
    return from_arrays(cast(Iterable[ArrayLike], request.source), request.spec)


def _bytes(request: Request, closing: ExitStack) -> Iterable[Block]:
    frames, decode = _framing(request)
    if frames.fits_int16 and has_large_frames(request.spec):
        decode = partial(as_int16, frames)
    if request.place is None:
        file = cast(IO[bytes], getattr(request.source, "buffer", request.source))
    elif request.place == "-":
        file = sys.stdin.buffer
    else:
        file = closing.enter_context(open_raw(Path(request.place)))
    set_up_port(file, request.name, request.baud)
    return from_bytes(file, frames, decode, request.name)


def _udp(request: Request, resampler: Resampler | None) -> Opened:
    frames, decode = _framing(request)
    request.refuse({"baud": request.baud}, "UDP")
    receiver = Receiver(request.name, frames, decode, request.queue, request.idle_s)
    return replace(_resampled(request, receiver, resampler), address=receiver.address, stop=receiver.close)


def _framing(request: Request) -> tuple[Framing, Decoder]:
    spec, given, encoding = request.spec, request.given, request.encoding or "float32"
    reading = given.over(spec.reading)
    given.check(spec)
    applicable = ["iq_order", "sample_rate_hz", *(["columns"] if encoding == TEXT else [])]
    request.refuse(given.without(applicable).against(spec.reading).options, "these raw frames")
    swapped = "iq_order" in given.options and swaps_iq(reading) != spec.q_first
    frames = framing(spec, encoding, request.frame_shape, swapped)
    return frames, decoder(frames, reading)


def _resampler(request: Request) -> Resampler | None:
    """For frames that the user says have another rate."""
    spec, given = request.spec, request.given
    given.without(given.options.keys() - {"sample_rate_hz"}).check(spec)
    from_hz, to_hz = given.over(spec.reading).sample_rate_hz, spec.rate_hz
    if from_hz and to_hz and rates_differ(from_hz, to_hz):
        return Resampler(request.name, from_hz, to_hz)
    return None


def _resampled(request: Request, blocks: Iterable[Block], resampler: Resampler | None) -> Opened:
    rate_hz = request.given.options.get("sample_rate_hz")
    return Opened(at_model_rate(blocks, resampler) if resampler else blocks, rate_hz is not None, rate_hz)


def _is_recording(path: Path) -> bool:
    """A .dat file holds raw frames as often as it holds a table."""
    if not path.is_file():
        return False
    if (entry := format_of(path)) is TI_CAPTURE or path.suffix.lower() != ".dat":
        return entry is not None
    with open_raw(path) as file:
        return not _BINARY.search(file.read(4096))
