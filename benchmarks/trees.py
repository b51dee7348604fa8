"""400 trees of 31 leaves on 13 features, against LightGBM, tl2cgen, lleaves and ONNX Runtime."""

import ctypes

import lightgbm
import lleaves
import numpy as np
import peers
import tl2cgen
import treelite
from cases import FOLDER
from sklearn.datasets import make_classification
from timing import interleaved, judge, print_table

from radaredge import api
from radaredge.edge import load
from radaredge.export.native.lowering.forest_tables import forest_tables

_BATCH = 1000


def main() -> None:
    folder = FOLDER / "trees"
    folder.mkdir(parents=True, exist_ok=True)
    x, y = make_classification(12_000, 13, n_informative=10, n_classes=4, class_sep=1.2, random_state=0)
    x = x.astype(np.float32)
    settings = {"objective": "multiclass", "num_class": 4, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x[:8000], y[:8000]), 100)
    booster.save_model(model := folder / "model.txt")
    run = api.import_model(model, out=folder / "run").contents
    api.export(folder / "run", folder / "bundle")

    leaves = lleaves.Model(str(model))
    leaves.compile(cache=None, use_fp64=False)
    tl2cgen.export_lib(
        treelite.frontend.load_lightgbm_model(model), "gcc", folder / "tl2cgen.so", {"quantize": 1}
    )
    predictor = tl2cgen.Predictor(folder / "tl2cgen.so", nthread=1)
    given, found = np.empty((_BATCH, 13), np.float32), np.empty((_BATCH, 4), np.float32)
    pointers = [array.ctypes.data_as(ctypes.POINTER(ctypes.c_float)) for array in (given, found)]

    def lleaves_compiled(rows: np.ndarray) -> np.ndarray:
        """Its compiled function, without the Python around it."""
        given[: len(rows)] = rows
        leaves._c_entry_func(*pointers, 0, len(rows))
        return found[: len(rows)]

    calls = {
        "ours, native": load(folder / "bundle", "native-fp32").scores,
        "ours, treelite": load(folder / "bundle", "treelite").scores,
        "lleaves": lleaves_compiled,
        "tl2cgen": lambda rows: predictor.predict(tl2cgen.DMatrix(rows.astype(np.float64))),
        "LightGBM": lambda rows: booster.predict(rows, num_threads=1),
    }
    rows = x[8000:]
    for name, call in calls.items():
        errors = np.abs(call(rows[:_BATCH]).reshape(_BATCH, 4) - booster.predict(rows[:_BATCH])).max(axis=1)
        assert (errors < 1e-4).mean() > 0.99, name  # lleaves rounds its thresholds to float32
    onnx_runtime = peers.onnx_runtime(folder / "bundle/model-fp32.onnx", rows[:1])
    single = interleaved(calls | onnx_runtime, list(rows[:, None]))
    batched = interleaved(calls, np.split(rows, len(rows) // _BATCH))
    print_table(
        ("400 trees", "One row, µs", "A row in a batch, µs"),
        [
            (name, time, f"{batched[name].median_us / _BATCH:.2f}" if name in batched else "")
            for name, time in single.items()
        ],
    )
    for label, times in (("one row", single), ("batches", batched)):
        judge(
            f"against lleaves, {label}", times["lleaves"].median_us / times["ours, native"].median_us, least=4
        )
    tables = forest_tables(run.graph.nodes_of("Forest")[0].attrs["forest"])
    judge("tables, MB", sum(table.nbytes for table in vars(tables).values()) / 1e6, most=1)


if __name__ == "__main__":
    main()
