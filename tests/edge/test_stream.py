import io
import json
import os
import socket
import threading
import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_runs import CLASSES as CHIP_CLASSES
from tiny_runs import chips
from windowed_model import CLASSES, HOP, LENGTH, RANGES, expected_scores, windowed_bundle

from radaredge.edge import Answer, BadFrames, Dropped, InputError, load, stream
from recordings import noise

FRAMES = noise(60, RANGES, dtype=np.complex64)
FLOATS = FRAMES.view(np.float32)
STARTS = list(range(0, len(FRAMES) - LENGTH + 1, HOP))
LINES = [",".join(map(str, frame)) for frame in FLOATS]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load(windowed_bundle(tmp_path_factory))


def check_answers(events, starts=STARTS, scores=None, frames=FRAMES):
    answers = [event for event in events if isinstance(event, Answer)]
    scores = expected_scores(frames, starts) if scores is None else scores
    assert [(answer.frame, answer.label) for answer in answers] == [
        (start, CLASSES[best]) for start, best in zip(starts, scores.argmax(axis=1), strict=True)
    ]
    np.testing.assert_allclose([answer.confidence for answer in answers], scores.max(axis=1), atol=1e-5)


def starts_without(*lost):
    return [start for start in STARTS if not any(start <= frame < start + LENGTH for frame in lost)]


class Trickle(io.RawIOBase):
    def __init__(self, content, size):
        self.chunks = (content[start : start + size] for start in range(0, len(content), size))

    def read(self, size):
        return next(self.chunks, b"")


def test_every_source_gives_the_same_answers(model, tmp_path):
    np.save(tmp_path / "a.npy", FRAMES)
    FRAMES.tofile(tmp_path / "a.raw")
    for source in (
        tmp_path / "a.npy",
        str(tmp_path / "a.raw"),
        FRAMES,
        np.split(FRAMES, 4),
        FLOATS.reshape(-1, 2, 2),
    ):
        check_answers(stream(model, source))
    check_answers(stream(model, io.BytesIO(FLOATS.astype("<i2").tobytes()), encoding="int16"))
    as_json = "\r\n".join(json.dumps(frame.reshape(2, 2).tolist()) for frame in FLOATS)
    check_answers(stream(model, io.BytesIO(as_json.encode()), encoding="text"))


@settings(max_examples=25)
@given(st.integers(1, 300), st.integers(1, 6), st.booleans())
def test_smoothing_does_not_depend_on_how_bytes_arrive(model, size, smooth, as_text):
    source = Trickle("\n".join(LINES).encode() if as_text else FRAMES.tobytes(), size)
    scores = expected_scores(FRAMES, STARTS)
    means = np.array([scores[max(0, end - smooth) : end].mean(axis=0) for end in range(1, len(scores) + 1)])
    check_answers(
        stream(model, source, smooth=smooth, encoding="text" if as_text else "float32"), scores=means
    )


def test_an_encoding_makes_a_file_raw_whatever_its_name(model, tmp_path):
    FRAMES.tofile(tmp_path / "a.bin")
    check_answers(stream(model, tmp_path / "a.bin", encoding="float32"))
    with pytest.raises(InputError, match="`encoding`"):
        stream(model, tmp_path / "a.bin")


def test_a_buffer_may_be_filled_again(model):
    buffer = np.empty(RANGES, np.complex64)
    check_answers(stream(model, (np.copyto(buffer, frame) or buffer for frame in FRAMES)))


def test_bad_frames_are_reported_and_the_stream_goes_on(model):
    frames = FRAMES.copy()
    frames[20:22], frames[22] = np.nan, 1e20
    events = list(running := stream(model, io.BytesIO(frames.tobytes() + b"cut")))
    check_answers(events, starts_without(20, 21, 22))
    assert [event for event in events if not isinstance(event, Answer)] == [
        BadFrames(20, 2, "holds NaN or infinity"),
        BadFrames(22, 1, "holds a value beyond 1e+12; rescale it"),
        BadFrames(60, 1, "has 3 bytes, but a frame has 16"),
    ]
    assert (running.counts.frames, running.counts.bad_frames) == (61, 4)


@given(
    st.binary(min_size=1, max_size=12) | st.text('[]{}",:1 e-nul', min_size=1, max_size=12).map(str.encode)
)
def test_any_line_costs_one_frame_at_most(model, line):
    lines = [text.encode() for text in LINES]
    lines[30] = line.replace(b"\n", b"").replace(b"\r", b"") + b"]"
    events = list(stream(model, io.BytesIO(b"\n".join(lines)), encoding="text"))
    assert [event[:2] for event in events if isinstance(event, BadFrames)] == [(30, 1)]
    check_answers(events, starts_without(30))


def test_what_is_not_raw_frames_is_refused(model):
    np.save(packed := io.BytesIO(), FRAMES)
    for content, cause in (
        (packed.getvalue(), "content is .npy"),
        ("\n".join(LINES).encode(), "encoding='text'"),
    ):
        with pytest.raises(InputError, match=cause):
            list(stream(model, io.BytesIO(content)))
    short = stream(model, FRAMES[:5])
    assert not list(short)
    with pytest.raises(InputError, match="needs 8 good in a row"):
        short.check_answered()


def test_chips_are_frames_and_are_cropped(tiny_bundle):
    samples, labels = chips(6, size=24)
    events = stream(
        load(tiny_bundle), io.BytesIO(samples.astype("u1")), encoding="uint8", frame_shape=(24, 24)
    )
    assert [(event.frame, event.label) for event in events] == [
        (i, CHIP_CLASSES[c]) for i, c in enumerate(labels)
    ]


def test_a_pipe_is_answered_at_once_and_loses_nothing(model):
    many, (reader, writer) = noise(30_000, RANGES, dtype=np.complex64), os.pipe()
    with os.fdopen(reader, "rb") as source, os.fdopen(writer, "wb", buffering=0) as sink:
        events = stream(model, source)
        sink.write(many[:LENGTH].tobytes())
        first = next(events)  # with the pipe still open, and nothing more in it
        threading.Thread(target=lambda: (sink.write(many[LENGTH:].tobytes()), sink.close())).start()
        check_answers([first, *events], range(0, len(many) - LENGTH + 1, HOP), frames=many)


def send(events, datagrams):
    host, port = events.address.removeprefix("udp://").split(":")
    assert host == "127.0.0.1"
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, (host, int(port)))


@pytest.mark.parametrize(("deadline_ms", "late"), [(1e-6, True), (1e6, False)])
def test_udp_counts_bad_datagrams_and_missed_deadlines(model, deadline_ms, late):
    with stream(model, "udp://:0", idle_s=0.3, deadline_ms=deadline_ms) as running:
        send(running, [FRAMES[:30], b"short", *FRAMES[31:]])
        events = list(running)
    check_answers(events, starts := starts_without(30))
    assert {event.late for event in events if isinstance(event, Answer)} == {late}
    assert asdict(running.counts) == {
        "frames": 60,
        "answers": len(starts),
        "bad_frames": 1,
        "dropped_frames": 0,
        "missed_deadlines": late * len(starts),
    }


def test_udp_drops_the_oldest_and_no_window_spans_the_gap(model):
    with stream(model, "udp://:0", queue=10, idle_s=0.3) as running:
        send(running, np.split(FRAMES, 30))
        threading.Event().wait(0.5)  # a consumer that is busy
        events = list(running)
    assert events[0] == Dropped(0, 40)
    check_answers(events, [start for start in STARTS if start >= 40])


@pytest.mark.slow
def test_udp_accounts_for_every_frame_of_a_flood(model):
    block = noise(4000, RANGES, dtype=np.complex64)
    with stream(model, "udp://:0", queue=4, idle_s=0.5) as running:
        send(running, [block] * 5000)
        dropped = sum(event.frames for event in running if isinstance(event, Dropped))
    assert running.counts.frames == 4000 * 5000
    assert 0 < dropped == running.counts.dropped_frames


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("udp://", {}, "udp://:PORT"),
        ("udp://:70000", {}, "udp://:PORT"),
        ("udp://:0", {"queue": 0}, "`queue`"),
        ("absent.raw", {}, "No such file"),
        ([], {"smooth": 0}, "`smooth`"),
        ([], {"encoding": "f5"}, "`encoding`"),
        ([], {"frame_shape": (9, 9)}, "`frame_shape`"),
    ],
)
def test_bad_settings(model, source, options, cause):
    with pytest.raises(InputError, match=cause):
        stream(model, source, **options)


def test_a_port_in_use(model):
    with stream(model, "udp://:0") as first, pytest.raises(InputError, match="cannot listen"):
        stream(model, first.address)


@pytest.mark.slow
def test_memory_is_flat_over_a_million_frames(model):
    block, held_bytes = noise(1000, RANGES, dtype=np.complex64), []
    block[500] = np.nan

    def blocks():
        for _ in range(1000):
            held_bytes.append(tracemalloc.get_traced_memory()[0])
            yield block

    tracemalloc.start()
    try:
        answers = sum(isinstance(event, Answer) for event in stream(model, blocks(), smooth=5))
    finally:
        tracemalloc.stop()
    assert answers > 330_000
    assert max(held_bytes[900:]) < max(held_bytes[:100]) + 100_000
