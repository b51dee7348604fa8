import numpy as np
import onnx
import pytest

from radaredge.importers.onnx_names import class_names


@pytest.mark.parametrize("names", [["walk", "sit, still", "bird's wing"], [30, 5, -1], [*"abc", "d" * 80]])
def test_classes_are_read_as_numpy_prints_them(names):
    model = onnx.ModelProto()
    onnx.helper.set_model_props(model, {"classes": str(np.array(names))})
    assert class_names(model, len(names)) == tuple(map(str, names))
