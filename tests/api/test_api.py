"""The Python interface, called as a notebook calls it."""

import copy
import inspect
import json
import logging
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import stdtrit
from sklearn.metrics import recall_score
from torch import nn
from torch.utils.data import DataLoader, StackDataset, SubsetRandomSampler, WeightedRandomSampler
from typer.testing import CliRunner

from radaredge import api
from radaredge.api.arguments import READING_KEYWORDS
from radaredge.api.recipes import recipe_of
from radaredge.api.training import training_data
from radaredge.cli import app
from radaredge.edge import load
from radaredge.evaluate import chance
from radaredge.export import bundle as bundle_writer
from radaredge.graph.executor import evaluate
from radaredge.graph.run import load_run
from radaredge.recordings.samples import InputSpec
from radaredge.train.recipe import load_recipe

NAMES = np.array(["<b>bird</b>", "car", "drone"])
BRIEF = {"epochs": 8, "widths": (8,), "learning_rate": 0.1}


def table(count, seed=0):
    """Class k is high in column k."""
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % 3
    return (random.normal(size=(count, 4)) + 6 * np.eye(4)[labels]).astype(np.float32), labels


X, Y = table(150)
ITEMS = StackDataset(torch.from_numpy(X), NAMES[Y].tolist())


def scores(run, x=X):
    return evaluate(run.contents.graph, x)


def global_state():
    levels = [logging.getLogger(name).level for name in ("", "torch.onnx", "onnxscript")]
    return torch.get_rng_state().tolist(), torch.get_num_threads(), np.random.get_state()[1].tolist(), levels


@pytest.fixture(scope="module", autouse=True)
def only_onnx():
    """Compiling takes seconds, and is the subject of other tests."""
    kinds = bundle_writer._kinds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bundle_writer, "_kinds", lambda *of: [k for k in kinds(*of) if k.format == "onnx"])
        yield


@pytest.fixture(scope="module")
def trained():
    return api.train("tabular", (X, NAMES[Y]), **BRIEF)


@pytest.fixture
def run(trained):
    return api.TrainedRun(trained.contents)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return api.build("tabular", (X, NAMES[Y]), str(tmp_path_factory.mktemp("built") / "bundle"), **BRIEF)


def test_arrays_give_the_model_that_their_file_gives(trained, tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=NAMES[Y])
    from_file = api.train("tabular", str(tmp_path / "data.npz"), **BRIEF)
    assert np.array_equal(scores(from_file), scores(trained))
    assert trained.classes == list(NAMES) and trained.path is None


@pytest.mark.parametrize(
    "data",
    [
        [X.tolist(), NAMES[Y].tolist()],
        (torch.from_numpy(X), pd.Series(NAMES[Y])),
        {"x": X, "y": NAMES[Y]},
        pd.DataFrame(X, columns=list("abcd")).assign(label=NAMES[Y]),
        ITEMS,
        StackDataset(x=torch.from_numpy(X), label=NAMES[Y].tolist()),
        DataLoader(ITEMS, batch_size=64, shuffle=True, drop_last=True),
        DataLoader(ITEMS, batch_size=64, sampler=WeightedRandomSampler(Y + 1.0, 150)),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_form_of_data_gives_the_same_rows(data):
    dataset = training_data(load_recipe("tabular"), data)
    assert np.array_equal(dataset.load(InputSpec((4,))), X)
    assert [row.label for row in dataset.rows] == list(NAMES[Y])


@pytest.mark.parametrize(
    "sampler",
    [SubsetRandomSampler(range(10, 40)), WeightedRandomSampler([0] * 10 + [1] * 30 + [0] * 110, 30)],
)
def test_a_loader_of_a_subset_gives_only_that(sampler):
    loader = DataLoader(ITEMS, batch_size=8, sampler=sampler)
    assert np.array_equal(training_data(load_recipe("tabular"), loader).load(InputSpec((4,))), X[10:40])


@pytest.mark.parametrize("classes", ["c,a,b", {1: "a", 2: "b", 0: "c"}, {"a": 1, "b": 2, "c": 0}], ids=str)
def test_classes_may_be_text_or_a_dict(classes):
    dataset = training_data(load_recipe("tabular"), (X, Y), classes=classes)
    assert [row.label for row in dataset.rows] == ["cab"[label] for label in Y]


def test_an_imported_modules_columns_are_named_by_a_dicts_numbers():
    run = api.import_model(nn.Linear(4, 3), input_shape=4, classes={"a": 1, "b": 2, "c": 0})
    assert run.classes == ["c", "a", "b"]


def test_numpys_numbers_serve_as_pythons(run, tmp_path):
    api.quantize(run.save(tmp_path / "run"), max_drop=np.int64(2))
    bundle = api.export(run, tmp_path / "bundle", keep=np.float32(0.75))
    assert (bundle.manifest.origin.max_drop_points, bundle.manifest.origin.unknown_keep) == (2, 0.75)
    json.dumps(api.compare(bundle, (X, NAMES[Y]), max_drop=np.int64(1)).details)
    timings = api.bench(bundle, variant="onnx-fp32", threads=np.arange(2, 3), duration=np.float32(0))
    assert [row["threads"] for row in timings.rows] == [2]


def test_groups_splits_and_further_columns_choose_the_rows():
    data = {"x": X, "y": Y, "angle": np.where(np.arange(150) < 30, 30, 15)}
    split = np.where(np.arange(150) < 120, "train", "validation")
    options = {"groups": np.arange(150) // 10, "split": split, "test_where": {"angle": 30}}
    run = api.train("tabular-trees", data, classes=NAMES, rounds=2, **options)
    assert vars(run.contents.origin.rows) == {"training": 90, "validation": 30, "test": 30, "unused": 0}
    assert run.contents.origin.validation_groups and run.classes == list(NAMES)
    assert api.quantize(run).int8 is None


def test_a_recipe_and_its_settings_may_take_any_form(tmp_path):
    (tmp_path / "own.toml").write_text('extends = "tabular"\n[model]\nwidths = [8, 16]')
    expected = load_recipe("tabular", ["training.epochs=5", "model.widths=8,16"]).model_dump(exclude={"name"})
    for recipe in (
        recipe_of("tabular", {"model.widths": (8, 16)}, epochs=np.int64(5)),
        recipe_of("tabular", {"model": {"widths": np.array([8, 16])}, "training": {"epochs": 5}}),
        recipe_of(tmp_path / "own.toml", "epochs=5"),
        recipe_of({"extends": "tabular", "training": {"epochs": 5}}, widths=[8, 16]),
        recipe_of(load_recipe("tabular", ["epochs=5"]), widths=[8, 16]),
    ):
        assert recipe.model_dump(exclude={"name"}) == expected
    assert recipe_of("tabular-trees", widths=8, model="dense").model.widths == [8]
    assert recipe_of("echo", iq_order="qi").reading == {"iq_order": "qi"}


def test_a_run_stays_in_step_with_its_folder(run, tmp_path, monkeypatch):
    with pytest.raises(api.InputError, match="save"):
        Path(run)
    monkeypatch.chdir(tmp_path)
    run.save("run")
    monkeypatch.chdir(tmp_path.parent)
    assert api.quantize(run, out=tmp_path / "copy").int8 and run.int8 is None
    api.quantize(tmp_path / "run", max_drop=7)
    assert run.int8["max_drop_points"] == 7
    assert api.quantize(run, X, max_drop=9) is run
    assert load_run(Path(run)).plan.notes["max_drop_points"] == 9


def test_the_stages_hand_objects_on_quietly_and_leave_no_trace(tmp_path, capfd, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    before, updates, (x, y) = global_state(), [], table(60, seed=1)

    def progress(update):
        updates.append(update)
        assert update.task == "export" or not any((tmp_path / "scratch").rglob("*.np?"))

    with torch.no_grad():
        run = api.train("tabular", (X, Y), progress=progress, **BRIEF)
    bundle = api.export(api.quantize(run, progress=progress), tmp_path / "bundle", progress=progress)
    result = api.compare(bundle, (x, y), snr_db=10)
    assert bundle.variants == ["onnx-fp32", "onnx-int8"]
    assert result.accuracy["onnx-fp32"] == np.mean(load(bundle, "onnx-fp32").scores(x).argmax(1) == y) > 0.9
    assert [(update.done, update.total) for update in updates if update.task == "tabular"] == [
        (epoch, 8) for epoch in range(9)
    ]
    assert {"quantize", "export"} < {update.task for update in updates}
    assert capfd.readouterr() == ("", "") and global_state() == before


def test_build_scores_only_the_rows_that_it_held_out(built):
    assert built.verdict.startswith("Ship") and Path(built.report).is_file()
    assert built.report.findings.comparison["rows"] == built.manifest.origin.rows.test > 0
    assert built.run.path == built.path.with_name("bundle.run") and built.run.int8


def test_results_show_as_tables_with_users_text_escaped(built):
    comparison, timings = api.compare(built, (X, NAMES[Y])), api.bench(built, variant="onnx-fp32", duration=0)
    for result in (built.run, built, built.report, comparison, timings):
        frame, page = pd.DataFrame(result.rows), result._repr_html_()
        assert all(name in repr(result) for name in frame.iloc[:, 0])
        assert "<table>" in page and "<b>" not in page
    assert "&lt;b&gt;bird" in comparison._repr_html_()
    kept = built.run.contents.samples
    recalls = recall_score(kept.validation_labels, kept.validation_scores.argmax(1), average=None)
    assert [row["recall"] for row in built.run.rows] == list(recalls)
    assert timings.rows[0]["p50_us"] > 0 and len(built.run.history) == 8


def test_the_command_line_prints_the_same_tables(built, tmp_path):
    np.savez(tmp_path / "data.npz", x=X, y=NAMES[Y])
    printed = CliRunner().invoke(app, ["compare", str(built.path), "--data", str(tmp_path / "data.npz")])
    assert printed.stdout == f"{api.compare(built, tmp_path / 'data.npz')}\n"


def test_a_trained_module_keeps_its_meaning_and_is_not_changed(tmp_path):
    module = nn.Sequential(nn.Conv1d(1, 3, 4), nn.BatchNorm1d(3), nn.Dropout(), nn.Flatten()).double()
    with torch.no_grad():
        module[0].weight.copy_(torch.eye(4)[[2, 0, 1], None])
    state = copy.deepcopy(module.state_dict())
    bundle = api.export(module, tmp_path / "bundle", data=(X, NAMES[Y]))
    assert bundle.classes == list(NAMES[[2, 0, 1]]) and "onnx-int8" in bundle.variants
    assert module.training and all(value.equal(state[name]) for name, value in module.state_dict().items())
    logits = module.eval()(torch.from_numpy(X).double()[:, None]).detach()
    assert load(bundle, "onnx-fp32").scores(X) == pytest.approx(logits.numpy(), abs=1e-4)
    run = api.import_model(module, input_shape=(None, 1, 4), classes=["c", "a", "b"])
    assert api.quantize(run, X).int8 and run.classes == ["c", "a", "b"]


def test_a_module_may_take_complex_numbers():
    class Spectrum(nn.Linear):
        def forward(self, x):
            return super().forward(torch.fft.fft(x).abs())

    module, samples = Spectrum(4, 3), torch.from_numpy(X + 1j * X[::-1])
    run = api.import_model(module, samples)
    assert scores(run, torch.view_as_real(samples).numpy()) == pytest.approx(
        module(samples).detach().numpy(), abs=1e-4
    )


def test_a_module_that_cannot_be_exported_is_refused_before_training():
    class Branching(nn.Linear):
        def forward(self, x):
            return super().forward(x if x.sum() > 0 else -x)

    updates = []
    with pytest.raises(api.InputError, match=r"^the model: torch cannot export it .* values$"):
        api.train(Branching(4, 3), (X, Y), progress=updates.append)
    assert not updates


def test_a_module_without_a_file_is_trained_and_recorded_as_json(tmp_path):
    class Net(nn.Module):
        def __init__(self, num_classes=3):
            super().__init__()
            self.layer = nn.Conv1d(1, num_classes, 4)

        def forward(self, x):
            return self.layer(x).flatten(1)

    module = Net()
    weight = module.layer.weight.clone()
    run = api.train(module, (X, Y), tmp_path / "run", epochs=30, learning_rate=0.05)
    assert module.layer.weight.equal(weight) and np.mean(scores(run).argmax(1) == Y) > 0.9
    recipe = json.loads((tmp_path / "run/run.json").read_text())["origin"]["recipe"]
    assert recipe["model"] == {"kind": "module", "source": "python:Net", "arguments": {}}
    assert api.train("tabular", (X, Y % 2), model=Net, epochs=1).contents.origin.parameters == 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: api.train("tabular", (X, Y), epoch=3), "did you mean training.epochs"),
        (lambda _: api.train("tabular", X, Y), r"`out` must be a path; .* as \(x, y\)"),
        (lambda _: api.train("tabular", (X, Y), progress=True), "progress=print"),
        (lambda _: api.train("tabular", (X, Y), seed=None), "`seed` takes a whole number"),
        (lambda _: api.train("tabular", (X, Y), board="pi4"), "give it to `api.export"),
        (lambda _: api.train("tabular", (X, Y), classes={1: "a", 5: "b"}), "must number its names"),
        (lambda _: api.train("tabular", X), "has no labels"),
        (lambda _: api.train((X, Y), "tabular"), "`recipe` must be"),
        (lambda _: api.train(nn.Linear(4, 5), (X, Y)), r"not logits of shape \(2, 3\)"),
        (lambda _: api.import_model(nn.Linear(4, 3)), "input_shape="),
        (lambda _: api.import_model(nn.Linear(5, 3), X), r"fails on samples of shape \(4,\)"),
        (lambda _: api.quantize(nn.Linear(4, 3), input_shape=4), "give `data`"),
        (lambda run: api.quantize(run, max_drop=-1), "`max_drop` takes"),
        (lambda run: api.export(run, "bundle", boards="pi5"), "`boards` is no keyword"),
        (lambda run: api.compare(run, (X, Y)), "not yet a bundle"),
        (lambda _: api.compare("bundle", (X, Y), snr=3), "`snr` is no keyword"),
        (lambda _: api.train("tabular", pd.DataFrame(X).assign(label=Y), classes=NAMES), "`label_column`"),
        (lambda _: api.bench("bundle", threads=1.5), "`threads` takes a whole number"),
        (lambda _: api.bench("bundle", threads=0), "`threads` takes"),
    ],
)
def test_mistakes_are_explained_in_pythons_terms(call, message, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.InputError, match=message) as caught:
        call(run)
    assert "--" not in str(caught.value) and not any(tmp_path.iterdir())


def test_the_options_that_messages_name_are_keywords():
    functions = filter(inspect.isfunction, (getattr(api, name) for name in api.__all__))
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    only_commands = {"deploying.py", "inspecting.py", "simulating.py"}
    root = Path(__file__).parents[2]
    for package in ("api", "train", "quantize", "export", "evaluate", "importers", "graph"):
        for file in (file for file in (root / package).rglob("*.py") if file.name not in only_commands):
            named = set(re.findall(r"(?<![\w.])option\(['\"](\w+)", file.read_text()))
            assert named <= {*keywords, *READING_KEYWORDS, "label_column"}, file


@pytest.mark.parametrize("degrees", [1, 2, 5, 41, 10**6])
def test_compare_has_students_quantile_without_scipy(degrees):
    assert chance.student_quantile(0.995, degrees) == pytest.approx(stdtrit(degrees, 0.995), rel=1e-6)


def test_what_a_board_uses_needs_only_the_base_install():
    code = (
        "import sys, radaredge.cli; from radaredge.api import bench, compare, InputError;"
        "print(sorted({'torch', 'onnx', 'pydantic', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
