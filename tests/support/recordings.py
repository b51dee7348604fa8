"""Files of each format, written by other code than that which reads them."""

import json
import wave
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
import tifffile
from PIL import Image

SHARED = Path(__file__).parents[3] / "shared" / "data"


def real_sample(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs the measured sample {SHARED / name}")
    return SHARED / name


def noise(*shape, dtype=np.float32, seed=0):
    """Whole numbers, which every format stores exactly."""
    real, imaginary = np.random.default_rng(seed).integers(-2000, 2000, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def save_csv(path, columns, header=None):
    rows = ([header] if header else []) + [list(map(str, row)) for row in zip(*columns, strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in rows), encoding="utf-8")
    return path


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def save_matlab_73(path, arrays):
    hdf5storage.savemat(
        str(path), arrays, appendmat=False, store_python_metadata=False, truncate_existing=True
    )


def save_wav(path, samples, rate_hz=8000):
    """int16 (time,) or (time, channels)"""
    with wave.open(str(path), "wb") as file:
        file.setparams((samples[0].size, 2, rate_hz, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def save_sigmf(path, values, datatype, **fields):
    described = {f"core:{name}": value for name, value in fields.items()}
    metadata = {
        "global": {"core:datatype": datatype, "core:version": "1.2.0", **described},
        "captures": [{"core:sample_start": 0}],
        "annotations": [],
    }
    path.with_suffix(".sigmf-meta").write_text(json.dumps(metadata))
    values.tofile(path.with_suffix(".sigmf-data"))


def phoenix_bytes(magnitude, phase=None, native=b""):
    rows, columns = magnitude.shape
    header = (
        "\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= #####\n"
        f"native_header_length= {len(native)}\nNumberOfColumns= {columns}\nNumberOfRows= {rows}\n"
        "[EndofPhoenixHeader]\n"
    )
    planes = np.stack([magnitude, 0 * magnitude if phase is None else phase]).astype(">f4")
    return header.replace("#####", f"{len(header):05}").encode() + native + planes.tobytes()


def cfg_text(chirps, receivers, samples, q_first=False, interleaved=False, frames=0, bits=16, is_real=False):
    return (
        "% Platform:xWR18xx\nsensorStop\ndfeDataOutputMode 1\n"
        f"channelCfg {2**receivers - 1} 1 0\nadcCfg {(bits - 12) // 2} {int(not is_real)}\n"
        f"adcbufCfg -1 {int(is_real)} {int(q_first)} {int(not interleaved)} 1\n"
        f"profileCfg 0 77 429 7 57.14 0 0 70 1 {samples} 5209 0 0 30\n"
        f"frameCfg 0 0 {chirps} {frames} 100 1 0\nlvdsStreamCfg -1 0 1 0\nsensorStart\n"
    )


def save_dca1000(path, frames, q_first=False, interleaved=False):
    """Complex (frames, chirps, receivers, samples), word by word as the lanes send them, and its .cfg."""
    words = []
    for chirp in frames.reshape(-1, *frames.shape[2:]):
        for group in chirp.T if interleaved else chirp.reshape(-1, 2):
            words += [*group.imag, *group.real] if q_first else [*group.real, *group.imag]
    np.array(words, "<i2").tofile(path)
    path.with_suffix(".cfg").write_text(cfg_text(*frames.shape[1:], q_first, interleaved))


# A file's name -> a function that writes a sound file of that kind.
WRITERS = {
    "a.npy": lambda path: np.save(path, noise(40, 30)),
    "a.npz": lambda path: np.savez_compressed(path, x=noise(40, 30)),
    "v5.mat": lambda path: scipy.io.savemat(path, {"x": noise(40, 30)}),
    "v7.mat": lambda path: scipy.io.savemat(path, {"x": noise(40, 30)}, do_compression=True),
    "v73.mat": lambda path: save_matlab_73(path, {"x": noise(40, 30)}),
    "a.h5": lambda path: save_hdf5(path, {"x": noise(40, 30)}),
    "a.csv": lambda path: np.savetxt(path, noise(7, 300), delimiter=","),
    "a.png": lambda path: Image.fromarray(noise(40, 30).astype(np.int16).view(np.uint16)).save(path),
    "a.jpg": lambda path: Image.fromarray(noise(40, 30, dtype=np.uint8)).save(path),
    "float.tif": lambda path: tifffile.imwrite(path, noise(40, 30)),
    "double.tif": lambda path: tifffile.imwrite(path, noise(40, 30, dtype=float)),
    "pages.tif": lambda path: tifffile.imwrite(path, noise(6, 40, 30), metadata=None),
    "a.wav": lambda path: save_wav(path, noise(900, 2)),
    "a.sigmf-data": lambda path: save_sigmf(path, noise(901, dtype=np.complex64), "cf32_le"),
    "a.015": lambda path: path.write_bytes(phoenix_bytes(noise(40, 30))),
    "a.bin": lambda path: save_dca1000(path, noise(3, 4, 2, 8, dtype=complex)),
}
