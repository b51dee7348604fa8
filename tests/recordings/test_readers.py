import json
import struct
import subprocess
import sys
import tarfile
from dataclasses import asdict

import numpy as np
import pytest
import scipy.io
import sigmf
import soundfile
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from radaredge.edge import InputError, Reading, open_recording, read_array
from radaredge.recordings.readers import is_readable, remember
from radaredge.recordings.readers.dca1000_cfg import Capture
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing
from recordings import (
    WRITERS,
    noise,
    phoenix_bytes,
    real_sample,
    save_hdf5,
    save_matlab_73,
    save_sigmf,
    save_wav,
)

CONTAINERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_matlab_73,
    "a.h5": save_hdf5,
}
each_container = pytest.mark.parametrize("name", CONTAINERS)


def same(found, expected):
    assert found.shape == expected.shape
    assert_array_equal(found, expected)


@each_container
@pytest.mark.parametrize("shape", [(9,), (5, 7), (3, 4, 5)])
@pytest.mark.parametrize("dtype", [np.int16, np.float64, np.complex64])
def test_arrays_come_back_as_saved(tmp_path, name, shape, dtype):
    CONTAINERS[name](tmp_path / name, {"x": noise(*shape, dtype=dtype)})
    same(read_array(tmp_path / name), noise(*shape, dtype=dtype))


@pytest.mark.parametrize("name", [*CONTAINERS, "a.npy"])
@pytest.mark.parametrize("order", "CF")
def test_long_recordings_are_sliced_in_any_order(tmp_path, name, order):
    array = np.asarray(noise(30_000, 3, 2, dtype=np.complex64), order=order)
    CONTAINERS.get(name, lambda path, arrays: np.save(path, arrays["x"]))(tmp_path / name, {"x": array})
    recording = open_recording(tmp_path / name)
    assert (recording.shape, recording.dtype, len(list(recording.pieces()))) == (array.shape, array.dtype, 2)
    for where in (slice(29_990, 40_000), slice(5, 90, 7), slice(9, 3), -1, slice(8, 2, -2)):
        same(recording[where], array[where])
    same(np.asarray(recording), array)


@each_container
def test_several_arrays_are_listed_and_one_is_picked(tmp_path, name):
    path, left, right = tmp_path / name, noise(4, 6), noise(4, 6, seed=1)
    CONTAINERS[name](path, {"left": left, "right": right, "rate": 5.0})
    with pytest.raises(InputError, match=rf"{name}.*'left' \(4, 6\), 'right' \(4, 6\);.*array='NAME'"):
        read_array(path)
    with pytest.raises(InputError, match=r"no array named 'lift'.*'left'"):
        read_array(path, Reading(array="lift"))
    same(read_array(path, Reading(array="right")), right)
    same(read_array(path, Reading(array="left,right")), left + 1j * right)
    same(read_array(path, Reading(array="left", time_axis=1)), left.T)


@each_container
def test_the_one_signal_among_times_and_settings_is_taken(tmp_path, name):
    signal = noise(20, 3, dtype=complex)
    CONTAINERS[name](tmp_path / name, {"iq": signal, "t": np.arange(20.0), "rate": 5.0})
    same(read_array(tmp_path / name), signal)


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_matlab_structs_columns_and_text(tmp_path, name):
    CONTAINERS[name](tmp_path / name, {"take": {"adc": noise(9, 1)}, "note": "a long remark"})
    for reading in (Reading(), Reading(array="take.adc"), Reading(array="adc")):
        same(read_array(tmp_path / name, reading), noise(9))


@pytest.mark.parametrize("fields", [("real", "imag"), ("Imag", "Real"), ("I", "Q")])
def test_compound_values_are_complex(tmp_path, fields):
    signal = noise(5, 4, dtype=complex)
    pairs = np.zeros(signal.shape, [(field, "<i2") for field in fields])
    for field in fields:
        pairs[field] = signal.imag if field in ("imag", "Imag", "Q") else signal.real
    save_hdf5(tmp_path / "a.h5", {"session/result/frame": pairs})
    same(read_array(tmp_path / "a.h5", Reading(array="frame")), signal)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8", "c8"])
def test_tiff_keeps_its_range(tmp_path, dtype, order):
    pixels = noise(6, 9, dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels, byteorder=order)
    same(read_array(tmp_path / "a.tif"), pixels)
    tifffile.imwrite(tmp_path / "a.tif", pixels, byteorder=order, compression="zlib")
    same(read_array(tmp_path / "a.tif"), pixels)


def test_pictures_in_depth_and_colour(tmp_path):
    deep = noise(6, 9, 3, dtype=np.uint16)
    Image.fromarray(deep[..., 0]).save(tmp_path / "grey.png")
    same(read_array(tmp_path / "grey.png"), deep[..., 0])
    tifffile.imwrite(tmp_path / "colour.tif", deep, photometric="rgb")
    same(read_array(tmp_path / "colour.tif"), deep.transpose(2, 0, 1))
    Image.fromarray(noise(6, 9, dtype=np.uint8)).convert("RGBA").save(tmp_path / "flat.png")
    same(read_array(tmp_path / "flat.png"), noise(6, 9, dtype=np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_as_a_viewer_shows_them(tmp_path, orientation):
    stored = np.kron(noise(2, 3, dtype=np.uint8), np.ones((8, 8), np.uint8))  # whole JPEG blocks stay exact
    exif = Image.Exif()
    exif[274] = orientation
    for name in ("a.png", "a.jpg", "a.tif"):
        Image.fromarray(stored).save(tmp_path / name, exif=exif, quality=100)
    with Image.open(tmp_path / "a.png") as picture:
        shown = np.asarray(ImageOps.exif_transpose(picture))
    for name, pixels in (
        ("deep.tif", stored * 1.0),
        ("16.tif", stored.astype("u2")),
        ("pages.tif", [stored] * 2),
    ):
        tifffile.imwrite(tmp_path / name, pixels, extratags=[(274, "H", 1, orientation, False)])
    for name in ("a.png", "a.jpg", "a.tif", "deep.tif", "16.tif"):
        same(read_array(tmp_path / name), shown)
    same(read_array(tmp_path / "pages.tif"), np.array([shown] * 2))


@pytest.mark.parametrize("claimed", [0x8000_0000, 0x7FFF_FFFF, 0x7FFF_F000, 0xFFFF_FFFF])
def test_a_wav_from_a_pipe_is_read_to_its_end(tmp_path, claimed):
    """The sizes are those of arecord, sox and ffmpeg. A recorder that is killed stops within a sample."""
    path, samples = tmp_path / "a.wav", noise(500)
    save_wav(path, samples)
    content = bytearray(path.read_bytes())
    path.write_bytes(content[:-100])
    with pytest.raises(InputError, match="cut off"):
        read_array(path)
    struct.pack_into("<I", content, 4, min(claimed + 36, 0xFFFF_FFFF))
    struct.pack_into("<I", content, 40, claimed)
    path.write_bytes(content + b"\1")
    same(read_array(path), samples)


def test_wav_is_mono_or_i_and_q(tmp_path):
    path, samples = tmp_path / "a.wav", noise(200_000, 2)
    save_wav(path, samples[:, 0])
    same(read_array(path), samples[:, 0])
    save_wav(path, samples)
    same(read_array(path), samples[:, 0] + 1j * samples[:, 1])
    same(open_recording(path, Reading(iq_order="qi"))[70:90], samples[70:90, 1] + 1j * samples[70:90, 0])
    same(read_array(path, Reading(channel=1)), samples[:, 1])
    with pytest.raises(InputError, match="no channel 2"):
        read_array(path, Reading(channel=2))


@pytest.mark.parametrize("subtype", ["PCM_24", "PCM_32", "FLOAT"])
def test_wav_is_read_at_the_depth_and_rate_of_training(tmp_path, subtype):
    save_wav(tmp_path / "trained.wav", noise(50))
    reading = remember(tmp_path / "trained.wav")
    soundfile.write(tmp_path / "a.wav", noise(50) / 2**15, 8000, subtype)
    assert_allclose(read_array(tmp_path / "a.wav", reading), noise(50), atol=0.01)
    soundfile.write(tmp_path / "a.wav", noise(50) / 2**15, 44_100, subtype)
    with pytest.raises(InputError, match=r"44100 Hz, not at 8000 Hz.*sample_rate_hz=44100"):
        read_array(tmp_path / "a.wav", reading)


@pytest.mark.parametrize(("datatype", "dtype"), [("ci16_le", "<i2"), ("ci16_be", ">i2"), ("cf32_le", "<f4")])
def test_sigmf(tmp_path, datatype, dtype):
    parts = noise(30, 3, 2, dtype=dtype)
    signal = parts[..., 0] + 1j * parts[..., 1]
    save_sigmf(tmp_path / "a.b.sigmf-meta", parts, datatype, num_channels=3)
    same(read_array(tmp_path / "a.b.sigmf-meta"), signal)
    same(read_array(tmp_path / "a.b.sigmf-data", Reading(channel=2)), signal[:, 2])
    save_sigmf(tmp_path / "one", parts[:, 0], datatype)
    sigmf.fromfile(tmp_path / "one.sigmf-meta").archive(tmp_path / "packed.sigmf")
    same(read_array(tmp_path / "packed.sigmf"), signal[:, 0])


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5)), min_size=1, max_size=3), st.data())
def test_sigmf_headers_trailers_and_offsets_are_no_samples(tmp_path, segments, data):
    offset, trailing = data.draw(st.sampled_from([0, 1000])), data.draw(st.integers(0, 9))
    parts = noise(sum(count for _, count in segments), 2, dtype="<i2")
    content, captures, start = b"", [], 0
    for header, count in segments:
        captures.append({"core:sample_start": offset + start, "core:header_bytes": header})
        content += b"h" * header + parts[start : (start := start + count)].tobytes()
    fields = {"core:datatype": "ci16_le", "core:offset": offset, "core:trailing_bytes": trailing}
    annotations = [{"core:sample_start": offset, "core:sample_count": len(parts)}]
    path = tmp_path / "a.sigmf-meta"
    path.write_text(json.dumps({"global": fields, "captures": captures, "annotations": annotations}))
    (tmp_path / "a.sigmf-data").write_bytes(content + b"t" * trailing)
    same(read_array(path), parts[:, 0] + 1j * parts[:, 1])
    (tmp_path / "a.sigmf-data").write_bytes((b"h" + content + b"t" * trailing)[:-5] or b"h")
    with pytest.raises(InputError, match="cut off"):
        read_array(path)


@settings(max_examples=30)
@given(st.integers(1, 20), st.integers(1, 20), st.binary(max_size=9))
def test_phoenix_chips_of_any_shape(tmp_path, rows, columns, native):
    magnitude, phase = np.abs(noise(rows, columns)), noise(rows, columns, seed=1) / 700
    (tmp_path / "HB1.003").write_bytes(phoenix_bytes(magnitude, phase, native))
    same(read_array(tmp_path / "HB1.003"), magnitude)
    found = read_array(tmp_path / "HB1.003", Reading(phase=True))
    assert_allclose(found, magnitude * np.exp(1j * phase), rtol=1e-5)


@pytest.mark.parametrize("name", WRITERS)
def test_upper_case_names(tmp_path, name):
    WRITERS[name](tmp_path / name)
    expected = read_array(tmp_path / name)
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    (path,) = filter(is_readable, tmp_path.iterdir())
    same(read_array(path), expected)


def test_stray_files_are_not_recordings(tmp_path):
    names = (
        ".DS_Store",
        "._a.png",
        "Thumbs.db",
        "README",
        "README.csv",
        "notes.txt",
        "manifest.csv",
        "a.cfg",
    )
    assert not [name for name in names if is_readable(tmp_path / name)]


def test_a_spec_survives_json():
    reading = Reading("iq", 1, ("a", "2-5"), 0, "qi", True, Capture(2, 4, 8), 8000, 1.0)
    spec = InputSpec((8, 3), reading=reading, window=Windowing(8, 2))
    assert InputSpec.from_json(json.loads(json.dumps(asdict(spec)))) == spec


def test_options_are_laid_over_what_is_remembered():
    changed = Reading(array="x", channel=1).changed({"array": None, "channel": 0, "columns": "I, Q"})
    assert changed == Reading(array="x", channel=0, columns=("I", "Q"))
    for options in (
        {"aray": "x"},
        {"channel": -1},
        {"channel": "1"},
        {"iq_order": "ab"},
        {"columns": "a,,b"},
    ):
        with pytest.raises(InputError, match=f"reading.{next(iter(options))}"):
            Reading().changed(options)


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    WRITERS["a.h5"](tmp_path / "a.h5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"a.h5: reading it needs h5py.*\[formats\]"):
        read_array(tmp_path / "a.h5")


def test_a_picture_needs_no_other_library(tmp_path):
    WRITERS["a.png"](tmp_path / "a.png")
    code = (
        "import sys, pathlib, radaredge.edge as e; e.read_array(pathlib.Path('a.png')); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"h5py", "scipy", "sigmf", "soundfile", "tifffile", "radaredge.edge.streams"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "array", "shape"),
    [
        ("formats/HB14931.015", None, (54, 54)),
        ("formats/chip_v73.mat", None, (128, 128)),
        ("formats/micro_doppler.mat", "X", (6, 1000)),
        ("formats/stft_v5.mat", "x", (501,)),
        ("formats/sigmf_logo.sigmf-meta", None, (288_000, 2)),
        ("ionosphere/ionosphere.csv", None, (351, 34)),
    ],
)
def test_measured_samples(name, array, shape):
    values = read_array(real_sample(name), Reading(array=array))
    assert values.shape == shape
    assert 0 < np.abs(values).max() < 2**15


def test_measured_wav_agrees_with_scipy():
    path = real_sample("formats/cw24_car_away.wav")
    same(read_array(path), scipy.io.wavfile.read(path)[1])


def test_measured_gestures_need_no_option(tmp_path):
    with tarfile.open(real_sample("acconeer.tar.xz"), "r|xz") as archive:
        member = next(member for member in archive if member.name.endswith(".h5"))
        (tmp_path / "take.h5").write_bytes(archive.extractfile(member).read())
    recording = open_recording(tmp_path / "take.h5")
    assert (recording.shape[1:], recording.dtype) == ((16, 6), np.complex64)
