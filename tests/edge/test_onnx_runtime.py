from pathlib import Path

import onnx
import pytest

from radaredge.edge.runtimes import UnavailableError, open_runtime


def test_a_file_too_new_for_the_runtime_makes_the_variant_unavailable(tmp_path):
    model = onnx.load(Path(__file__).parents[1] / "fixtures/format-1/bundle/model-fp32.onnx")
    model.ir_version = 99
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(UnavailableError, match="IR version"):
        open_runtime(tmp_path / "model.onnx", 1)
