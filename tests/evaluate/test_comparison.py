"""Bundles with ONNX variants only, which are written in a moment."""

import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from onnx_bundles import bundle_of
from scipy.io import wavfile
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from tiny_runs import CLASSES, chips, tiny_run

from radaredge.api import Comparison, reporting
from radaredge.api.exporting import Validator
from radaredge.api.results.bundle import bundle_summary
from radaredge.cli.printing import print_blocks, print_json
from radaredge.edge import InputError, load
from radaredge.edge.manifest import read_manifest
from radaredge.evaluate.background import ChipSample
from radaredge.evaluate.comparison import compare
from radaredge.evaluate.scoring import score_variants
from radaredge.export.confidence import with_unknown
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.run import Run, Samples
from radaredge.recordings.samples import InputSpec
from radaredge.recordings.windows import Windowing
from radaredge.system.origin import Origin


def archive(path, x, labels, **columns):
    np.savez(path, x=x, y=np.array([*CLASSES, "boat"])[labels], **columns)
    return path


@pytest.fixture
def verdict_of(report_of):
    return lambda *arguments: report_of(*arguments).verdict


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    run = replace(tiny_run(quantized=False), origin=Origin(imported="a.onnx", test_where=("angle=15",)))
    return bundle_of(run, tmp_path_factory.mktemp("plain") / "bundle")


@pytest.fixture(scope="module")
def windowed(tmp_path_factory):
    """It tells whether the mean of a window is above zero."""
    spec, builder = InputSpec((2048,), window=Windowing(2048, 64)), Builder("samples", (1, 2048))
    weights = np.array([[-1], [1]]) * np.ones(2048) / 2048
    graph = builder.finish(builder.add("Dense", "samples", weights, np.zeros(2)))
    rows = np.random.default_rng(0).normal(size=(40, 2048)).astype(np.float32)
    scores = evaluate(graph, rows)
    samples = Samples(rows, rows, scores.argmax(axis=1), scores, np.empty(0, np.uint64))
    run = Run(graph, ("down", "up"), spec, samples, scores="logits")
    return bundle_of(run, tmp_path_factory.mktemp("windowed") / "bundle")


def sounds(folder, levels, frames):
    """`levels` gives each class the means of its recordings."""
    random = np.random.default_rng(0)
    for label, means in levels.items():
        (folder / label).mkdir(parents=True)
        for place, mean in enumerate(means):
            wavfile.write(
                folder / label / f"{place}.wav", 8000, random.normal(mean, 99, frames).astype("<i2")
            )
    return folder


def test_memory_does_not_grow_with_the_windows(windowed, tmp_path):
    def peak_bytes(frames):
        data = sounds(tmp_path / str(frames), {"down": [-500], "up": [500]}, frames)
        tracemalloc.start()
        report = compare(score_variants(windowed, data, snrs_db=[10]))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert report["snr"][0]["accuracy"]["onnx-fp32"] == 1
        return report["rows"], peak

    (few, small), (many, large) = peak_bytes(80_000), peak_bytes(160_000)
    assert many - few == 2500
    assert (large - small) / (many - few) < 1500  # a window is 8,192


def test_the_chips_kept_for_the_background_check_are_bounded_and_spread():
    sample, labels = ChipSample(InputSpec((1, 1, 1), crop=True), 2), np.arange(20_000) % 2
    sample.add(np.arange(20_000, dtype=np.float32).reshape(-1, 1, 1, 1), labels)
    kept, kept_labels = sample.arrays()
    assert 2048 <= len(kept) <= 4096
    np.testing.assert_array_equal(kept.ravel() % 2, kept_labels)
    assert np.ptp(np.histogram(kept, 4, (0, 20_000))[0]) <= 2


def test_windows_of_one_recording_count_once(windowed, tmp_path, verdict_of):
    data = sounds(tmp_path / "data", {"down": [-500, -500, 500], "up": [500, 500, -500]}, 9000)
    report = compare(score_variants(windowed, data))
    assert (report["rows"], report["clusters"]) == (654, 6)
    expected = binomtest(4, 6).proportion_ci(method="wilson")
    assert report["results"][0]["accuracy_interval"] == pytest.approx(expected, abs=1e-6)
    assert "no better than chance" in verdict_of(windowed, data, tmp_path / "a.html")
    good = sounds(tmp_path / "good", {"down": [-500], "up": [500]}, 9000)
    assert verdict_of(windowed, good, tmp_path / "a.html").startswith("Ship onnx-fp32: 100.00 %")


def test_accuracy_is_that_of_the_labels_that_predict_gives(tmp_path, capsys):
    run = with_unknown(tiny_run(), 0.8)
    bundle, (x, y) = bundle_of(run, tmp_path / "bundle"), chips(100, seed=9)
    x[:20] *= 3  # still their own class, but too bright
    x[90:], y[90:] = x[:10], 3
    data = archive(tmp_path / "data.npz", x, y, group=np.arange(100) % 2)
    report = compare(score_variants(bundle, data, snrs_db=[100]), by="group")
    assert report["answers"] == [*CLASSES, "unknown"]
    truth, answers = np.array(CLASSES)[y[:90]], {}
    for result in report["results"]:
        model = load(bundle, name := result["variant"])
        answers[name] = np.array([answer.label for answer in model.predict(x[:90])])
        right = answers[name] == truth
        assert result["accuracy"] == right.mean() < (model.scores(x[:90]).argmax(axis=1) == y[:90]).mean()
        assert result["balanced_accuracy"] == pytest.approx(right.mean())
        assert result["recall"]["car"] == right[truth == "car"].mean()
        assert (
            result["confusion"]
            == confusion_matrix(truth, answers[name], labels=report["answers"])[:3].tolist()
        )
        assert result["labels_changed"] == (answers[name] != answers["onnx-fp32"]).sum()
        assert result["rejected_share"] == (answers[name][:10] == "unknown").mean()
        assert report["by"]["groups"][1]["accuracy"][name] == right[1::2].mean()
        assert report["snr"][0]["accuracy"][name] == pytest.approx(right.mean(), abs=0.03)
        entry, kept = model.manifest.variants[name], run.samples
        given = [report["answers"].index(answer.label) for answer in model.predict(kept.validation)]
        assert entry.validation["accuracy"] == np.mean(given == kept.validation_labels) < 1
        assert entry.within_budget
    print(Comparison(report))
    assert "10 left out as of other classes (boat)" in capsys.readouterr().out


def test_a_sample_without_an_answer_is_wrong_and_named(tmp_path, capsys):
    builder = Builder("samples", (1, 3))
    graph = builder.finish(builder.add("Dense", builder.add("Log", "samples"), np.eye(3), np.zeros(3)))
    labels = np.arange(30) % 3
    rows = (np.random.default_rng(0).uniform(1, 2, (30, 3)) + 5 * np.eye(3)[labels]).astype(np.float32)
    samples = Samples(rows, rows, labels, evaluate(graph, rows), np.empty(0, np.uint64))
    bundle = bundle_of(Run(graph, CLASSES, InputSpec((3,)), samples, scores="logits"), tmp_path / "bundle")
    rows[[3, 7], 2] = -1
    report = compare(score_variants(bundle, archive(tmp_path / "data.npz", rows, labels), snrs_db=[0]))
    (result,) = report["results"]
    assert result["accuracy"] == 28 / 30
    assert [name[-11:] for name in result["unanswered"]] == ["data.npz[3]", "data.npz[7]"]
    assert (report["answers"][-1], [row[-1] for row in result["confusion"]]) == ("no answer", [1, 1, 0])
    print(Comparison(report))
    assert "data.npz[7]" in capsys.readouterr().out


def test_a_dead_sensors_rows_are_wrong_in_validation_and_in_the_test(tmp_path):
    run, (x, y) = tiny_run(quantized=False), chips(30, seed=8)
    guess = evaluate(run.graph, np.full((1, 1, 16, 16), 7, np.float32))
    label = int(guess.argmax())  # so that the model's own scores would be right
    x[label], run.samples.validation[label], run.samples.validation_scores[label] = 9, 7, guess[0]
    bundle = bundle_of(run, tmp_path / "bundle")
    (result,) = compare(score_variants(bundle, archive(tmp_path / "data.npz", x, y)))["results"]
    assert (result["accuracy"], result["rows_unknown"]) == (29 / 30, 1)
    assert read_manifest(bundle).variants["onnx-fp32"].validation["accuracy"] == 47 / 48


def test_json_has_null_for_what_is_not_finite(capsys):
    print_json({"a": [np.nan, np.inf, -np.inf, 0.1], "NaN": "NaN"})
    assert json.loads(capsys.readouterr().out) == {"a": [None, None, None, 0.1], "NaN": "NaN"}


def test_only_a_model_that_beats_chance_is_to_be_shipped(plain, tmp_path, verdict_of):
    (x, y), out = chips(90, seed=8), tmp_path / "a.html"
    assert verdict_of(plain, archive(tmp_path / "true.npz", x, y), out).startswith("Ship ")
    shuffled = archive(tmp_path / "random.npz", x, np.random.default_rng(0).permutation(y))
    for verdict in (verdict_of(plain, shuffled, out), verdict_of(plain, None, out)):
        assert verdict.startswith("Do not ship") and "no better than chance" in verdict
    cars = verdict_of(plain, archive(tmp_path / "cars.npz", x[y == 0], y[y == 0]), out)
    assert cars.startswith("Ship ") and "all of one class" in cars
    assert verdict_of(plain, archive(tmp_path / "tanks.npz", x[y == 1], y[y == 0]), out).startswith("Do not")


def test_the_scoring_of_another_model_is_not_repeated(plain, tmp_path, verdict_of):
    run = tiny_run(quantized=False, seed=1)
    labels = np.random.default_rng(0).permutation(run.samples.validation_labels)
    other = bundle_of(
        replace(run, samples=replace(run.samples, validation_labels=labels)), tmp_path / "other"
    )
    assert "test samples" in verdict_of(
        plain, archive(tmp_path / "a.npz", *chips(30, 8)), tmp_path / "a.html"
    )
    shutil.copytree(plain / "measurements", other / "measurements")
    (other / "measurements" / "notes.json").write_text('{"machine": "mine"}')
    report = reporting.report(other)
    assert report.verdict.startswith("Do not ship") and "on the validation set" in report.verdict
    assert report.findings.boards == []


def test_without_labels_nothing_is_called_accuracy(tmp_path, verdict_of, capsys):
    bundle = bundle_of(replace(tiny_run(), origin=Origin(labelled=False)), tmp_path / "bundle")
    print_blocks(bundle_summary("bundle", manifest := read_manifest(bundle)))
    assert set(manifest.variants["onnx-int8"].validation) == {"agreement", "drop_points"}
    assert "agreement with fp32" in capsys.readouterr().out
    assert verdict_of(bundle).startswith("No verdict on onnx-fp32: 100.00 % agreement with fp32.")


def test_a_variant_is_within_budget_only_if_its_figure_is():
    run = tiny_run()
    scores = run.samples.validation_scores.copy()
    scores[0] = (0.4999, 0.4998, 0.0003)
    validator = Validator(replace(run, samples=replace(run.samples, validation_scores=scores)))
    assert validator({"scores": scores})[1]
    flipped = np.r_[scores[:1, [1, 0, 2]], scores[1:]]
    measured, within = validator({"scores": flipped})
    expected = balanced_accuracy_score(run.samples.validation_labels, flipped.argmax(axis=1))
    assert (measured["drop_points"], within) == (pytest.approx(100 - 100 * expected), False)


def test_the_remembered_selection_is_stated_and_binds_only_data_that_it_fits(plain, tmp_path, capsys):
    x, y = chips(30, seed=8)
    lines = [f"{CLASSES[label]}{place}.npy,{CLASSES[label]}" for place, label in enumerate(y)]
    for line, chip in zip(lines, x, strict=True):
        np.save(tmp_path / line.partition(",")[0], chip)
    for angles, rows in (((15, 30), 15), ((30, 45), 30)):
        listed = [f"{line},{angles[place % 2]}" for place, line in enumerate(lines)]
        (tmp_path / "manifest.csv").write_text("\n".join(["path,label,angle", *listed]))
        print(Comparison(report := compare(score_variants(plain, tmp_path))))
        assert report["rows"] == rows
        assert ("15 left out as not angle=15" in capsys.readouterr().out) == (rows == 15)
    with pytest.raises(InputError, match="`channel` does not apply"):
        score_variants(plain, tmp_path, reading={"channel": 0})


def test_an_imported_models_data_may_number_its_classes(plain, tmp_path):
    x, y = chips(30, seed=8)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    assert compare(score_variants(plain, tmp_path / "data.npz"))["results"][0]["accuracy"] == 1
