"""Bundles of large raw frames: int16 as it comes, and packed test vectors."""

import io
import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from framewise_model import CLASSES, dense

from radaredge.datasets.hashes import sample_hashes
from radaredge.edge import Answer, BadFrames, load, stream, vectors
from radaredge.edge.dead_sensor import DEAD
from radaredge.edge.manifest import RUNNER
from radaredge.edge.runtimes.native_stream import NativeStream
from radaredge.edge.streams.raw import framing
from radaredge.export.bundle import write_bundle
from radaredge.export.native.lowering.stages import lower_stages
from radaredge.export.native.target import host_target
from radaredge.export.packed_vectors import in_8_bits, write_samples
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.fourier import Transform
from radaredge.graph.run import Run, Samples
from radaredge.recordings.readers import Reading
from radaredge.recordings.readers.dca1000_cfg import Capture
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing

LENGTH, CHIRPS, RECEIVERS, SAMPLES, BINS = 20, 16, 2, 64, 16
SPEC = InputSpec((LENGTH, CHIRPS, RECEIVERS, SAMPLES), "complex64", window=Windowing(LENGTH, 1))


def raw_graph():
    builder = Builder("samples", (1, *SPEC.float_shape))
    builder.section = "front_end"
    x = builder.reshape(builder.input, (LENGTH, CHIRPS, RECEIVERS * SAMPLES * 2))
    x = builder.add("Sub", x, builder.sliced(x, 1, range(1)))
    x = builder.reshape(x, (LENGTH * CHIRPS * RECEIVERS, SAMPLES, 1, 2))
    window = np.hanning(SAMPLES).reshape(1, -1, 1, 1) / 1000
    x = builder.add("Fourier", x, window, **vars(Transform(SAMPLES, range(BINS), power=True)))
    x = builder.add("ReduceMean", builder.reshape(x, (LENGTH, CHIRPS * RECEIVERS, BINS)), axes=(1,))
    x = builder.reshape(builder.add("Log", builder.add("Add", x, 0.5)), (1, LENGTH * BINS))
    builder.section = "network"
    x = dense(builder, x, np.random.default_rng(0), len(CLASSES))
    builder.section = "head"
    return builder.finish(builder.add("Softmax", x, axis=1))


def words(count):
    return np.random.default_rng(0).normal(0, 100, (count, *SPEC.float_shape[1:])).astype(np.int16)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    graph, folder = raw_graph(), tmp_path_factory.mktemp("raw") / "bundle"
    rows = words(4 * LENGTH).reshape(4, *SPEC.float_shape).astype(np.float32)
    scores = evaluate(graph, rows)
    run = Run(graph, CLASSES, SPEC, Samples(rows, rows, scores.argmax(axis=1), scores, sample_hashes(rows)))
    write_bundle(run, folder, lambda _: ({}, True), only=["onnx-fp32", "native-fp32"])
    return folder


def test_only_the_fft_reads_a_frame():
    frame = lower_stages(raw_graph(), host_target().isa, SPEC.window, check_input=False)[0].program
    assert frame.steps[0].kind == "fourier" and frame.steps[0].anchor.attrs["clutter"]


def through_one_buffer(frames):
    buffer = np.empty_like(frames[0])
    for frame in frames:
        buffer[...] = frame
        yield buffer


@pytest.mark.parametrize("variant", ["native-fp32", "onnx-fp32"])
def test_int16_floats_and_bytes_get_the_answers_of_whole_windows(bundle, variant):
    model, frames = load(bundle, variant), words(LENGTH + 5)
    frames[3, 0, 0, :2] = [[-32768, 32767], [32767, -32768]]
    windows = np.float32([frames[start : start + LENGTH] for start in range(6)])
    expected = evaluate(raw_graph(), windows).max(axis=1)
    numbers = frames.astype(np.float32).view(np.complex64)[..., 0]
    sources = [
        frames,
        np.asfortranarray(frames),
        *map(through_one_buffer, (frames, np.float32(frames), numbers)),
    ]
    streams = [stream(model, source) for source in sources]
    streams.append(stream(model, io.BytesIO(frames.tobytes()), encoding="int16"))
    first, *others = ([answer.confidence for answer in own] for own in streams)
    np.testing.assert_allclose(first, expected, atol=1e-5)
    assert variant == "onnx-fp32" or all(own == first for own in others)
    np.testing.assert_allclose(others, [expected] * len(others), atol=1e-5)


def test_a_bad_frame_among_large_ones_is_counted_once(bundle):
    frames = words(2 * LENGTH).astype(np.float32)
    frames[2, 5, 1, 7, 0] = np.nan
    bad, *answers = events = stream(load(bundle, "native-fp32"), frames)
    assert bad == BadFrames(2, 1, "holds NaN or infinity")
    assert all(isinstance(own, Answer) for own in answers) and answers[0].frame == 3
    assert (events.counts.frames, events.counts.bad_frames) == (2 * LENGTH, 1)


def test_a_sensor_that_hangs_is_found_whatever_the_frames_type(bundle):
    native, frame = load(bundle, "native-fp32").open_stream(), words(1)
    for place in range(LENGTH):
        completed = native.push(frame if place % 3 else frame.astype(np.float32))
    assert completed[1]["unknown"].item() == DEAD
    frame[0, -1, -1, -1, -1] += 1
    assert native.push(frame)[1]["unknown"].item() != DEAD


def run_runner(bundle, *arguments, given=b""):
    done = subprocess.run([bundle / RUNNER, *arguments], input=given, capture_output=True)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def test_the_runner_streams_int16(bundle):
    frames = words(LENGTH + 3)
    status, lines = run_runner(bundle, "stream", "--type", "int16", given=frames.tobytes())
    assert (status, len(lines)) == (0, 4)
    assert lines == run_runner(bundle, "stream", given=np.float32(frames).tobytes())[1]


@pytest.mark.parametrize(("bits", "interleaved"), [(16, False), (12, True)])
def test_a_dca1000s_words_are_the_same_numbers_as_int16(bits, interleaved):
    capture = Capture(CHIRPS, RECEIVERS * 2, SAMPLES // 2, True, bits=bits, interleaved=interleaved)
    shape = (LENGTH, CHIRPS, RECEIVERS * 2, SAMPLES // 2)
    frames = framing(
        replace(SPEC, shape=shape, reading=Reading(capture=capture), dca1000_words=True), "int16", None
    )
    content = (words(2) * 50).tobytes()
    np.testing.assert_array_equal(frames.decode_int16(content), frames.decode(content))


def test_the_vectors_are_packed_and_reach_every_class(bundle):
    model = load(bundle, "native-fp32")
    assert not (bundle / vectors.SAMPLES).exists()
    assert (bundle / vectors.PACKED).stat().st_size < vectors.read_samples(bundle, model.manifest).nbytes / 3
    assert model.manifest.reached_classes == list(CLASSES) and model.passes_self_test()
    assert run_runner(bundle, "self-test")[0] == run_runner(bundle, "bench", "--seconds", "0")[0] == 0


@pytest.mark.parametrize("fault", ["steps", "order", "cut"])
def test_the_runners_self_test_fails_on_other_vectors(bundle, tmp_path, fault):
    shutil.copytree(bundle / "vectors", tmp_path / "vectors")
    runs = np.fromfile(bundle / vectors.PACKED, vectors.packed_run(SPEC))
    runs["step"] *= 2 if fault == "steps" else 1
    runs["values"][-2:] = runs["values"][[-1, -2] if fault == "order" else [-2, -1]]
    runs[: -1 if fault == "cut" else None].tofile(tmp_path / vectors.PACKED)
    assert run_runner(bundle, "self-test", tmp_path)[0] == (2 if fault == "cut" else 1)


def test_the_self_test_covers_int16(bundle, monkeypatch):
    push = NativeStream.push
    monkeypatch.setattr(
        NativeStream, "push", lambda native, own: push(native, own + (own.dtype == np.int16) * abs(own))
    )
    assert not load(bundle, "native-fp32").passes_self_test()


def test_only_windows_that_lose_nothing_are_packed(bundle, tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, *SPEC.float_shape)).astype(np.float32)
    held = in_8_bits(noise[:, np.arange(LENGTH) // 7] * np.float32([1e-6, 3e4]).reshape(2, 1, 1, 1, 1, 1))
    for samples, file in ((noise, vectors.SAMPLES), (held, vectors.PACKED)):
        (folder := tmp_path / file[-2:] / "vectors").mkdir(parents=True)
        write_samples(folder.parent, samples, SPEC)
        assert list(folder.iterdir()) == [folder.parent / file]
        np.testing.assert_array_equal(vectors.read_samples(folder.parent, load(bundle).manifest), samples)
