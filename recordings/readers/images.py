"""Chips saved as pictures."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...system.errors import InputError
from .reading import Reading
from .recording import Array, Recording, blaming, check_length, held

MAX_PIXELS = 2**26
SAMPLE_SHEET_MARK = "radaredge inspect"  # in the PNG's Software field
_BITS_PER_SAMPLE, _ORIENTATION, _SAMPLE_FORMAT = 258, 274, 339  # TIFF and EXIF tags
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3


def read_image(path: Path, reading: Reading) -> Recording:
    """(height, width) for grey pictures, however they were saved; else (3, height, width).

    16-bit and float pictures keep their range. A TIFF of several pages is (pages, height, width).
    Each is turned as a viewer shows it.
    """
    from PIL import Image

    # Given a path, Pillow maps a plain TIFF into memory, and scrambles it if it is turned by a quarter.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of metadata that is not used, and of sizes that are checked here
        try:
            # Naming TIFF makes Pillow import every plug-in, so that comes last.
            image = Image.open(file, formats=("JPEG", "PNG", "BMP", "TIFF"))
        except Image.UnidentifiedImageError:
            if path.suffix.lower() in (".tif", ".tiff"):
                return _read_deep_tiff(path)
            raise InputError(f"{path}: not a PNG, JPEG, TIFF or BMP picture, or cut off") from None
        with image:
            if image.info.get("Software") == SAMPLE_SHEET_MARK:
                raise InputError(f"{path}: is a picture that inspect drew, not a sample; leave it out")
            if image.format == "TIFF" and not _pillow_keeps_values(image):
                return _read_deep_tiff(path)
            _check_pixels(path, image.size[::-1])
            # Cameras put a preview behind a JPEG's picture, which makes it an MPO file.
            if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
                raise InputError(f"{path}: holds several pictures; save each in a file of its own")
            grey = image.mode != "P" and len(image.getbands()) == 1
            if not grey and image.format == "PNG" and ";16" in str(image.tile[0][3]):
                raise InputError(f"{path}: 16-bit colour would be cut to 8 bits; save it as grey, or as TIFF")
            pixels = np.asarray(image if grey else image.convert("RGB"))
            # Pillow has turned a TIFF already.
            orientation = None if image.format == "TIFF" else image.getexif().get(_ORIENTATION)
    return _picture(path, _upright(pixels, orientation))


def is_sample_sheet(path: Path) -> bool:
    """Whether `radaredge inspect` drew this PNG file. The mark follows its header."""
    if not path.is_file():
        return False
    with blaming(path, "cannot be read"), path.open("rb", buffering=0) as file:
        return b"tEXtSoftware\0" + SAMPLE_SHEET_MARK.encode() in file.read(256)


def _upright(pixels: Array, orientation: object, rows: int = 0) -> Array:
    """`rows` is the axis of the picture's rows. Its columns are the next."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(rows, rows + 1)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, rows)
    return np.flip(pixels, rows + 1) if orientation in (2, 3, 6, 7) else pixels


def _picture(path: Path, pixels: Array) -> Recording:
    """(height, width) or (height, width, colours)"""
    if pixels.ndim == 3:
        pixels = pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels.transpose(2, 0, 1)
    return replace(held(path, pixels), is_picture=True)


def _pillow_keeps_values(tiff: Any) -> bool:
    bits, kind = (int(np.max(tiff.tag_v2.get(tag, 1))) for tag in (_BITS_PER_SAMPLE, _SAMPLE_FORMAT))
    # Pillow swaps the bytes of compressed, big-endian floats and signed values twice.
    safe = [(16, _UNSIGNED), *([(16, _SIGNED), (32, _FLOAT)] if tiff.tag_v2.prefix == b"II" else [])]
    deep_grey = (bits, kind) in safe and len(tiff.getbands()) == 1
    return tiff.n_frames == 1 and (deep_grey or (bits <= 8 and kind == _UNSIGNED))


def _read_deep_tiff(path: Path) -> Recording:
    import tifffile

    # It logs a damaged chain of pages and goes on with those that it has.
    faults: list[logging.LogRecord] = []
    note = faults.append
    tifffile.logger().addFilter(note)
    try:
        with tifffile.TiffFile(path) as file:
            if len(file.series) != 1:
                raise InputError(f"{path}: holds no picture, or pictures of several sizes, or is cut off")
            series = file.series[0]
            _check_pixels(path, series.shape)
            for page in file.pages:
                end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
                check_length(path, "its picture", end, path.stat().st_size)
            orientation = series.keyframe.tags.valueof(_ORIENTATION)
            pixels = _upright(series.asarray(), orientation, series.axes.find("YX"))
    finally:
        tifffile.logger().removeFilter(note)
    if errors := [fault.getMessage() for fault in faults if fault.levelno >= logging.ERROR]:
        raise InputError(f"{path}: is cut off or damaged ({errors[0]})")
    if series.axes in ("YXS", "SYX"):
        colours = np.moveaxis(pixels, series.axes.index("S"), -1)
        return _picture(path, colours[..., :3] if series.keyframe.photometric == 2 else colours)
    return _picture(path, pixels) if pixels.ndim == 2 else held(path, pixels)


def _check_pixels(path: Path, shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > MAX_PIXELS:
        raise InputError(f"{path}: a picture of shape {shape} has more than {MAX_PIXELS:,} pixels")
