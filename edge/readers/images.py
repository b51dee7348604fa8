"""Chips saved as pictures."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError


def read_image(path: Path) -> NDArray[Any]:
    """(height, width) for grey pictures, however they were saved; else (3, height, width).

    16-bit and float pictures keep their range.
    """
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(path, formats=("JPEG", "PNG", "TIFF", "BMP")) as image:
                if getattr(image, "n_frames", 1) > 1:
                    raise InputError(f"{path}: holds several pictures; save each in a file of its own")
                grey = image.mode != "P" and len(image.getbands()) == 1
                pixels = np.asarray(image if grey else image.convert("RGB"))
    except InputError:
        raise
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a PNG, JPEG, TIFF or BMP picture") from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        Image.DecompressionBombError,
        Image.DecompressionBombWarning,
    ) as error:
        raise InputError(f"{path}: unreadable picture ({error})") from None
    if grey:
        return pixels
    return pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels.transpose(2, 0, 1)
