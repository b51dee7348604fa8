"""What users wait for besides inference: the sar recipe on a small and a ten times larger simulated set."""

import shutil

from cases import FOLDER
from timing import print_table, seconds

from radaredge import api
from radaredge.api.kept_samples import split_as_for_training
from radaredge.api.simulating import simulate
from radaredge.datasets.collection import open_dataset
from radaredge.evaluate.comparison import compare
from radaredge.evaluate.scoring import score_variants
from radaredge.recordings.samples import InputSpec
from radaredge.train.fitting import fit
from radaredge.train.loading import load_task
from radaredge.train.recipe import load_recipe


def waits(per_class: int) -> dict[str, float]:
    folder, recipe = FOLDER / "waits", load_recipe("sar", ["training.epochs=1"])
    shutil.rmtree(folder, ignore_errors=True)
    data, run, bundle = (folder / name for name in ("data", "run", "bundle"))
    simulate("sar", data, train=[per_class], test=[per_class])
    task = load_task(recipe, split_as_for_training(data, recipe.data, (), ())[1])
    steps = {
        "Loading every chip": lambda: open_dataset(data).load(InputSpec((1, 64, 64), crop=True)),
        "An epoch": lambda: fit(recipe, task, 0),
        "`train` for one epoch, with tracing": lambda: api.train(recipe, data, run),
        "`quantize`: one calibration, and the diagnosis": lambda: api.quantize(run, max_drop=100),
        "`export`": lambda: api.export(run, bundle),
        "`compare`": lambda: compare(score_variants(bundle, data)),
        "`report`, with its timing and scoring": lambda: api.report(bundle, data),
    }
    return {name: seconds(step) for name, step in steps.items()}


if __name__ == "__main__":
    small, large = waits(100), waits(1000)
    rows = [(name, f"{small[name]:.1f}", f"{large[name]:.1f}") for name in small]
    print_table(("Seconds", "400 + 400 chips", "4,000 + 4,000"), rows)
