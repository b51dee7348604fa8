"""NumPy's own files."""

from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError


def read_npy(path: Path) -> NDArray[Any]:
    """Mapped, so that a long file costs no memory and a header that lies allocates nothing."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{path}: not a whole .npy file of numbers ({error})") from None
