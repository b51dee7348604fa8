"""An imported model's columns get the names that they had in training, or the import is refused."""

import numpy as np
import pytest
from onnx_models import saved

from radaredge import api
from radaredge.api.class_order import column_numbers, find_order
from radaredge.edge import InputError
from radaredge.graph.executor import evaluate
from radaredge.graph.run import load_run

OWN = ("walk", "run", "sit", "fall")


def picker(folder, count=4, end="y = Identity (z)", **options):
    """A model that answers with the column of its largest feature."""
    signature = f"(float[N, {count}] x) => (float[N, {count}] y)"
    return saved(folder, signature, f"z = MatMul (x, m) {end}", m=np.eye(count, dtype=np.float32), **options)


def labelled(folder, names, columns=None, width=None, each=20, strength=6):
    """Rows that `picker` puts into `columns`, under those names."""
    truth = np.arange(each * len(names)) % len(names)
    peaks = np.eye(width or len(names))[truth if columns is None else np.take(columns, truth)]
    x = np.random.default_rng(0).normal(size=peaks.shape) + strength * peaks
    np.savez(folder / "data.npz", x=x.astype(np.float32), y=np.take(names, truth))
    return folder / "data.npz"


@pytest.mark.parametrize(
    "names",
    [OWN, tuple(sorted(OWN)), ("1", "10", "2", "20"), tuple(sorted(column_numbers(12))), ("1", "0")],
    ids=["own", "sorted", "digit strings", "ImageFolder", "swapped numbers"],
)
def test_the_order_is_taken_from_the_models_answers(tmp_path, names):
    run = api.import_model(picker(tmp_path, len(names)), labelled(tmp_path, names), tmp_path / "run").contents
    assert run.classes == names
    np.testing.assert_array_equal(run.samples.validation_labels, run.samples.validation.argmax(axis=1))


def test_a_later_quantize_names_the_classes_and_then_holds_data_to_them(tmp_path):
    api.import_model(picker(tmp_path), out=tmp_path / "run")
    api.quantize(tmp_path / "run", labelled(tmp_path, OWN))
    with pytest.raises(InputError, match="contradicts the order of classes from earlier data"):
        api.quantize(tmp_path / "run", labelled(tmp_path, OWN[::-1]))
    assert load_run(tmp_path / "run").classes == OWN


@pytest.mark.parametrize("in_file", [False, True])
def test_a_stated_order_that_the_answers_contradict_is_refused(tmp_path, in_file):
    wrong = sorted(OWN)
    path, classes = (
        picker(tmp_path, metadata={"classes": str(wrong)} if in_file else {}),
        None if in_file else wrong,
    )
    with pytest.raises(
        InputError, match=r"data\.npz: contradicts .* classes=\['walk', 'run', 'sit', 'fall'\]$"
    ):
        api.import_model(path, labelled(tmp_path, OWN), tmp_path / "run", classes=classes)
    assert not (tmp_path / "run").exists()
    assert (
        api.import_model(path, tmp_path / "data.npz", tmp_path / "run", classes=OWN).contents.classes == OWN
    )


@pytest.mark.parametrize("classes", [OWN[:3], ("a", "b", "c", "a"), ("a", "b", "c", " ")])
def test_classes_must_name_each_column_once(tmp_path, classes):
    with pytest.raises(InputError, match="needs 4 different names"):
        api.import_model(picker(tmp_path), classes=classes, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("key", "text", "names"),
    [
        ("classes", '["walk", "run", "sit", "fall"]', OWN),
        ("labels", "walk, run, sit, fall", OWN),
        ("Labels", "walk\nrun\nsit\nfall\n", OWN),
        ("names", "{0: 'walk', 1: 'run', 2: 'sit', 3: 'fall'}", OWN),
        ("id2label", '{"3": "fall", "0": "walk", "1": "run", "2": "sit"}', OWN),
        ("class_to_idx", '{"0": 0, "1": 1, "3": 2, "2": 3}', ("0", "1", "3", "2")),
        ("id2label", '{"0": 5, "1": 9, "2": 7, "3": 6}', ("5", "9", "7", "6")),
        ("names", '["LABEL_0", "LABEL_1", "LABEL_2", "LABEL_3"]', column_numbers(4)),
        ("names", "Ada Lovelace", column_numbers(4)),
    ],
)
def test_names_in_the_files_metadata(tmp_path, key, text, names):
    assert (
        api.import_model(picker(tmp_path, metadata={key: text}), out=tmp_path / "run").contents.classes
        == names
    )


@pytest.mark.parametrize("zip_map", [False, True])
def test_a_scikit_learn_pipeline_brings_its_names_and_its_scaler(tmp_path, zip_map):
    body = """
        z = ai.onnx.ml.Scaler <offset = [1.0, 0.0, 0.0, 0.0], scale = [2.0, 1.0, 1.0, 1.0]> (x)
        p = Softmax (z)
        best = ArgMax <axis = 1> (p)
        label = ai.onnx.ml.ArrayFeatureExtractor (names, best)
    """
    listed = '<classlabels_strings = ["walk", "run", "sit", "fall"]>'
    end, kind = (
        (f"ai.onnx.ml.ZipMap {listed}", "seq(map(string, float))") if zip_map else ("Identity", "float[N, 4]")
    )
    signature = f"(float[N, 4] x) => (string[1, N] label, {kind} y)"
    run = api.import_model(
        saved(tmp_path, signature, f"{body} y = {end} (p)", names=np.array(OWN)), out=tmp_path / "run"
    ).contents
    assert (run.classes, run.scores) == (OWN, "probabilities")
    assert all(node.op != "Foreign" for node in run.graph.nodes)
    np.testing.assert_allclose(evaluate(run.graph, np.float32([[1.5, 1, 1, 1]])), [[0.25] * 4], atol=1e-6)


def test_a_forest_in_onnx_gets_its_names_and_no_int8_plan(tmp_path):
    body = """label, y = ai.onnx.ml.TreeEnsembleClassifier <
        classlabels_strings = ["walk", "run"], nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
        nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_values = [3.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0],
        class_treeids = [0, 0, 0, 0], class_nodeids = [1, 1, 2, 2], class_ids = [0, 1, 0, 1],
        class_weights = [0.0, 1.0, 1.0, 0.0]> (x)"""
    path = saved(tmp_path, "(float[N, 2] x) => (string[N] label, float[N, 2] y)", body)
    run = api.import_model(path, labelled(tmp_path, OWN[:2]), tmp_path / "run").contents
    assert (run.classes, run.scores, run.plan) == (OWN[:2], "probabilities", None)


def test_data_labelled_by_column_number_leaves_the_models_names(tmp_path):
    run = api.import_model(
        picker(tmp_path), labelled(tmp_path, [0, 1, 2, 3]), tmp_path / "run", classes=OWN
    ).contents
    assert run.classes == OWN
    with pytest.raises(InputError, match="its class 'jog' is not among the model's"):
        api.import_model(
            picker(tmp_path), labelled(tmp_path, ["walk", "jog"], width=4), tmp_path / "run", classes=OWN
        )


@pytest.mark.parametrize(
    ("names", "columns", "classes"),
    [
        ([0, 1, 3], [0, 1, 3], ("0", "1", "2", "3")),
        ([2], [2], ("0", "1", "2", "3")),
        ([1, 2, 3], [0, 1, 2], ("1", "2", "3", "column 3")),
        (["walk", "fall", "sit"], [0, 3, 2], ("walk", "column 1", "sit", "fall")),
    ],
)
def test_the_data_may_lack_classes(tmp_path, names, columns, classes):
    run = api.import_model(
        picker(tmp_path), labelled(tmp_path, names, columns, width=4), tmp_path / "run"
    ).contents
    assert run.classes == classes and run.plan


def test_fuller_data_names_the_remaining_column(tmp_path):
    api.import_model(picker(tmp_path), labelled(tmp_path, OWN[:3], width=4), tmp_path / "run")
    api.quantize(tmp_path / "run", labelled(tmp_path, OWN))
    assert load_run(tmp_path / "run").classes == OWN


def test_no_order_is_guessed_for_a_model_at_chance(tmp_path):
    with pytest.raises(InputError, match=r"better than chance.*classes="):
        api.import_model(picker(tmp_path), labelled(tmp_path, OWN, strength=0), tmp_path / "run")


def test_an_order_that_the_answers_leave_open_is_refused(tmp_path):
    with pytest.raises(InputError, match="do not settle the order"):
        api.import_model(picker(tmp_path), labelled(tmp_path, OWN, columns=[0, 0, 2, 1]), tmp_path / "run")


@pytest.mark.parametrize(
    ("end", "kind"), [("y = LogSoftmax (z)", "logits"), ("y = Sigmoid (z)", "probabilities")]
)
def test_log_probabilities_and_independent_sigmoids(tmp_path, end, kind):
    run = api.import_model(picker(tmp_path, end=end), labelled(tmp_path, OWN), tmp_path / "run").contents
    assert (run.classes, run.scores) == (OWN, kind)


def single(folder, weights, end="y = Identity (z)"):
    signature = "(float[N, 2] x) => (float[N, 1] y)"
    return saved(folder, signature, f"z = MatMul (x, m) {end}", m=np.float32(weights)[:, None])


@pytest.mark.parametrize("names", [("clutter", "target"), ("target", "clutter"), ("-1", "1")])
@pytest.mark.parametrize(
    ("end", "kind"),
    [
        ("y = Identity (z)", "logits"),
        ("y = Sigmoid (z)", "probabilities"),
        ("y = HardSigmoid (z)", "probabilities"),
    ],
)
def test_a_single_output_may_stand_for_either_class(tmp_path, names, end, kind):
    run = api.import_model(
        single(tmp_path, [-1 / 6, 1 / 6], end), labelled(tmp_path, names), tmp_path / "run"
    ).contents
    assert (run.classes, run.scores) == (names, kind)
    np.testing.assert_array_equal(run.samples.validation_scores.argmax(axis=1), run.samples.validation_labels)


@pytest.mark.parametrize(
    ("weights", "labels", "cause"),
    [
        ([0.1, 0.6], [1.0, 3.5, 6.0], "3 different labels .* regression"),
        ([0.1, 0.6], [1.0, 6.0], "follows the labels' values"),
        ([0.0, 0.1], [0, 1], "follows the labels' values"),
        ([0.2, 0.6], ["near", "far"], "no logit or probability"),
    ],
)
def test_a_regression_is_refused(tmp_path, weights, labels, cause):
    data = labelled(tmp_path, labels, columns=[0, 1, 1][: len(labels)], width=2, strength=10)
    with pytest.raises(InputError, match=cause):
        api.import_model(single(tmp_path, weights), data, tmp_path / "run")


def answers_of(random, truth, columns, skill):
    return np.where(
        random.random(len(truth)) < skill, columns[truth], random.integers(len(columns), size=len(truth))
    )


@pytest.mark.parametrize(("count", "each"), [(2, 30), (4, 8), (12, 5), (50, 3)])
def test_a_weak_model_in_the_right_order_is_seldom_refused_and_never_renamed(count, each):
    random, truth, names = np.random.default_rng(0), np.arange(count * each) % count, column_numbers(count)
    refused = 0
    for skill in np.linspace(0, 0.9, 100):
        try:
            answers = answers_of(random, truth, np.arange(count), skill)
            assert find_order(names, None, names, truth, answers).classes == names
        except InputError:
            refused += 1
    assert refused <= 1


@pytest.mark.parametrize(("count", "each"), [(2, 30), (4, 30), (12, 20), (200, 20)])
def test_a_fair_model_in_any_order_gets_its_names(count, each):
    random, truth = np.random.default_rng(0), np.arange(count * each) % count
    labels = [f"class {number:03}" for number in range(count)]
    for _ in range(10):
        columns = random.permutation(count)
        order = find_order(
            column_numbers(count), None, labels, truth, answers_of(random, truth, columns, 0.8)
        )
        assert [order.classes[column] for column in columns] == labels
