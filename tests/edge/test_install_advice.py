"""tests/test_installation.py checks the table of wheels against the real ones."""

import platform
import sys

import pytest

from radaredge.edge.runtimes import UnavailableError
from radaredge.edge.runtimes.probe import import_first
from radaredge.system.wheels import System, install_advice

BOOKWORM_32, BOOKWORM_64 = System("armv7", (3, 11), (2, 36)), System("aarch64", (3, 11), (2, 36))


@pytest.mark.parametrize(
    ("extra", "system", "advice"),
    [
        ("tflite", BOOKWORM_64, "install radaredge's [tflite] extra"),
        ("tflite", BOOKWORM_32, "install radaredge's [tflite-armhf] extra"),
        ("onnx", BOOKWORM_32, "no wheels for armv7; it needs a 64-bit system"),
        ("tflite", System("armv7", (3, 13), (2, 41)), "needs Python 3.10 to 3.11, not 3.13"),
        ("tflite", System("armv7", (3, 10), (2, 31)), "needs glibc 2.34, not 2.31"),
        ("onnx", System("aarch64", (3, 6), (2, 27)), "needs Python 3.10 to 3.14, not 3.6"),
        ("onnx", System("x86_64", (3, 12), ()), "needs glibc 2.27, not another C library"),
    ],
)
def test_advice_names_only_what_can_be_installed(extra, system, advice):
    assert install_advice(extra, system).endswith(advice)


def test_a_32_bit_python_on_a_64_bit_kernel_is_32_bit(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    with pytest.raises(UnavailableError, match="tflite-armhf"):
        import_first(("no_such_runtime",), "tflite")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        # What a compiled module does that was built for NumPy 1.
        (
            "old_runtime",
            "import numpy.core._multiarray_umath as core\n"
            "try:\n    core._ARRAY_API\nexcept ImportError:\n    pass\nraise ImportError",
        ),
        ("tflite_runtime", ""),
    ],
)
def test_a_runtime_that_needs_numpy_1_is_named_as_such(tmp_path, monkeypatch, name, code):
    (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UnavailableError, match=r"built for NumPy 1 .* 'numpy<2'"):
        import_first((name,), "onnx")
