import io
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from radaredge.edge import InputError, read_array
from recordings import WRITERS, cfg_text, noise, phoenix_bytes, save_sigmf

each_format = pytest.mark.parametrize("name", WRITERS)


def refusal(path):
    with pytest.raises(InputError) as caught:
        read_array(path)
    (line,) = str(caught.value).splitlines()
    assert str(path.with_suffix("")) in line
    return line


@each_format
def test_empty(tmp_path, name):
    (tmp_path / name).touch()
    assert refusal(tmp_path / name).endswith("is empty")


@each_format
@pytest.mark.parametrize("share", [0.3, 0.55, 0.9])
def test_cut_off(tmp_path, name, share, capfd):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share) | 1])
    assert any(cause in refusal(path) for cause in ("cut off", "not a whole"))
    assert capfd.readouterr().err == ""


@each_format
def test_mislabelled(tmp_path, name):
    other, content = ("a.wav", "WAV") if name == "a.npy" else ("a.npy", ".npy")
    WRITERS[name](tmp_path / name)
    WRITERS[other](tmp_path / other)
    assert f"its content is {content}" in refusal((tmp_path / other).replace(tmp_path / name))


@each_format
def test_a_web_page_in_place_of_a_download(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / name).write_text("<!DOCTYPE html>\n<html><body>Not found.</body></html>\n" * 3)
    assert refusal(tmp_path / name)


def npy_claiming(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return header.getvalue() + bytes(64)


def absurd_npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", npy_claiming((20_000, 20_000)))


def absurd_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (10**9, 10**3), "f4", **options)


def patched(name, old, new):
    def write(path):
        WRITERS[name](path)
        content = path.read_bytes()
        assert old in content
        path.write_bytes(content.replace(old, new, 1))

    return write


def png_header(width, height, bits=16, colour=0):
    fields = b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, colour, 0, 0, 0)
    return fields + struct.pack(">I", zlib.crc32(fields))


def absurd_tiff(path):
    WRITERS["double.tif"](path)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["ImageWidth"].overwrite(10**8)


def absurd_capture(path):
    WRITERS["a.bin"](path)
    path.with_suffix(".cfg").write_text(cfg_text(10**6, 4, 10**6))


ABSURD = {
    "a.npy": lambda path: path.write_bytes(npy_claiming((10**9, 10**9))),
    "a.npz": absurd_npz,
    "a.h5": absurd_hdf5,
    "chunked.h5": lambda path: absurd_hdf5(path, chunks=(100, 100)),
    "v5.mat": patched("v5.mat", struct.pack("<ii", 40, 30), struct.pack("<ii", 10**4, 10**4)),
    "a.png": patched("a.png", png_header(30, 40), png_header(9000, 9000)),
    "a.tif": absurd_tiff,
    "a.wav": patched("a.wav", b"data" + struct.pack("<I", 3600), b"data" + struct.pack("<I", 2**31)),
    "a.015": patched("a.015", b"Rows= 40", b"Rows= 4000000000"),
    "a.sigmf-meta": lambda path: save_sigmf(path, noise(8), "rf32_le", num_channels=10**12),
    "a.bin": absurd_capture,
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_size_allocates_nothing(tmp_path, name):
    ABSURD[name](tmp_path / name)
    refusal(tmp_path / name)  # once before measuring, for the imports
    tracemalloc.start()
    try:
        refusal(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_deep_colour_is_not_cut_to_eight_bits(tmp_path):
    patched("a.png", png_header(30, 40), png_header(10, 40, colour=2))(tmp_path / "a.png")
    assert "16-bit colour" in refusal(tmp_path / "a.png")


def test_pickles_and_text_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    assert "pickle" in refusal(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", x=np.array([{}, {}]))
    assert "pickled" in refusal(tmp_path / "a.npz")
    np.save(tmp_path / "a.npy", np.array(["a", "b"]))
    assert "not numbers" in refusal(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.zeros((0, 4)))
    assert "no samples" in refusal(tmp_path / "a.npy")


def test_sigmf_needs_its_partner_and_its_checksum(tmp_path):
    save_sigmf(tmp_path / "a", noise(8), "rf32_le", sha512="0" * 128)
    assert "hash" in refusal(tmp_path / "a.sigmf-meta")
    (tmp_path / "a.sigmf-data").unlink()
    assert "needs a.sigmf-data beside it" in refusal(tmp_path / "a.sigmf-meta")


@given(st.integers(0, 140), st.integers(0, 6), st.binary(max_size=6))
def test_a_damaged_phoenix_header_is_refused_or_harmless(tmp_path, place, removed, added):
    content, path = phoenix_bytes(noise(5, 7)), tmp_path / "a.015"
    place = min(place, content.index(b"[Endof") - removed)
    path.write_bytes(content[:place] + added + content[place + removed :])
    try:
        np.testing.assert_array_equal(read_array(path), noise(5, 7))
    except InputError as error:
        assert str(path) in str(error)
