"""What an engineer tries in ten minutes: scikit-learn and aeon, with their defaults, on a sensible view."""

from functools import partial

import numpy as np
from scipy.signal import decimate, spectrogram
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

_BLOCK = 64


def _complex(x: np.ndarray) -> np.ndarray:
    return x[..., 0] + 1j * x[..., 1]


def _values(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), -1, x.shape[-1])


def _spectrum(x: np.ndarray) -> np.ndarray:
    """Magnitudes, with the sample's level."""
    return np.sqrt(np.abs(np.fft.fft(_complex(x))))[:, None]


def _chip(x: np.ndarray) -> np.ndarray:
    """The square root of the middle 64x64, averaged over 2x2."""
    top, left = ((side - 64) // 2 for side in x.shape[2:])
    return np.sqrt(x[:, 0, top : top + 64, left : left + 64]).reshape(-1, 32, 2, 32, 2).mean((2, 4))


def _series(x: np.ndarray) -> np.ndarray:
    return x.reshape(*x.shape[:2], -1).transpose(0, 2, 1)


def _magnitudes(x: np.ndarray) -> np.ndarray:
    return _series(np.abs(_complex(x)))


def _doppler(x: np.ndarray) -> np.ndarray:
    """(n, frames, sweeps, ranges, 2) -> the logarithm of Doppler against time."""
    sweeps = _complex(x)
    power = np.abs(np.fft.fft(sweeps - sweeps.mean(2, keepdims=True), axis=2)) ** 2
    return _series(np.log1p(power.sum(3)))


def _spectrogram(x: np.ndarray) -> np.ndarray:
    """Audio, decimated by six."""
    power = spectrogram(decimate(x.reshape(len(x), -1), 6, ftype="fir"), nperseg=128, noverlap=64)[2]
    return np.log(power / power.max((1, 2), keepdims=True).clip(1e-30) + 1e-6)


# Each gives (n, channels, steps). Where the steps are a window's time, scikit-learn gets statistics over it.
VIEWS = {
    "values": (_values, False),
    "spectrum": (_spectrum, False),
    "chip": (_chip, False),
    "series": (_series, True),
    "magnitudes": (_magnitudes, True),
    "doppler": (_doppler, True),
    "spectrogram": (_spectrogram, True),
}


def _viewed(view: str, is_flat: bool, x: np.ndarray) -> np.ndarray:
    function, is_over_time = VIEWS[view]
    series = np.concatenate([function(x[at : at + _BLOCK]) for at in range(0, len(x), _BLOCK)])
    if is_flat and is_over_time:
        series = np.stack([series.mean(2), series.std(2), series.min(2), series.max(2)], 1)
    return np.ascontiguousarray(series.reshape(len(x), -1) if is_flat else series, np.float32)


def baselines(view: str) -> dict[str, Pipeline]:
    """From raw samples to labels. All weigh the classes alike, as balanced accuracy does."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    flat, series = (FunctionTransformer(partial(_viewed, view, is_flat)) for is_flat in (True, False))
    alike = {"class_weight": "balanced", "random_state": 0}
    return {
        "logistic": make_pipeline(flat, StandardScaler(), LogisticRegression(max_iter=1000, **alike)),
        "SVM": make_pipeline(flat, StandardScaler(), SVC(C=10, **alike)),
        "ExtraTrees": make_pipeline(flat, ExtraTreesClassifier(**alike)),
        "MiniRocket": make_pipeline(series, MiniRocketClassifier(**alike)),
    }
