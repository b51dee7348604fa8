"""scikit-learn's and XGBoost's models, held to those libraries."""

import json

import numpy as np
import pandas
import pytest
import xgboost
from skl2onnx import to_onnx
from sklearn import (
    compose,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    neural_network,
    preprocessing,
    svm,
)
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline

from radaredge import api
from radaredge.edge import load
from radaredge.graph.executor import evaluate
from radaredge.system.errors import CheckError, InputError

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

NAMES = np.array(["bird", "car", "drone", "person"])
ESTIMATORS = {
    "forest": lambda: ensemble.RandomForestClassifier(8, random_state=0),
    "boosted": lambda: ensemble.GradientBoostingClassifier(n_estimators=6, random_state=0),
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(max_iter=6),
    "rbf": lambda: svm.SVC(),
    "platt": lambda: svm.SVC(probability=True, random_state=0),
    "polynomial": lambda: svm.SVC(kernel="poly", coef0=1),
    "linear-kernel": lambda: svm.NuSVC(kernel="linear"),
    "logistic": lambda: linear_model.LogisticRegression(),
    "imputed": lambda: make_pipeline(
        impute.SimpleImputer(), preprocessing.StandardScaler(), decomposition.PCA(5), svm.SVC()
    ),
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=4, random_state=0),
    "squares": lambda: make_pipeline(
        feature_selection.SelectKBest(k=4),
        preprocessing.PolynomialFeatures(),
        linear_model.LogisticRegression(),
    ),
    "perceptron": lambda: make_pipeline(
        preprocessing.MinMaxScaler(),
        preprocessing.Normalizer(),
        neural_network.MLPClassifier((16,), max_iter=60, learning_rate_init=0.05, random_state=0),
    ),
}


def table(classes, gaps=False):
    x, y = make_classification(
        400, 6, n_informative=5, n_redundant=0, n_classes=classes, class_sep=2, random_state=0
    )
    x = x.astype(np.float32)
    if gaps:
        x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    return x, y


def own_scores(estimator, x):
    scores = (getattr(estimator, "predict_proba", None) or estimator.decision_function)(x)
    return np.stack([-scores, scores], axis=1) if scores.ndim == 1 else scores


def saved(estimator, x, folder):
    (folder / "model.onnx").write_bytes(to_onnx(estimator, x[:1]).SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_what_skl2onnx_writes_by_default_scores_as_the_estimator_does(name, classes, tmp_path):
    x, y = table(classes, gaps=name in ("imputed", "histograms"))
    estimator = ESTIMATORS[name]().fit(x[:300], NAMES[y[:300]])
    run = api.import_model(saved(estimator, x, tmp_path))
    assert run.classes == list(NAMES[:classes])
    assert not run.contents.graph.nodes_of("Foreign")
    np.testing.assert_allclose(
        evaluate(run.contents.graph, x[300:]), own_scores(estimator, x[300:]), atol=1e-4
    )


@pytest.mark.parametrize("name", ["boosted", "forest", "logistic", "perceptron", "rbf"])
def test_a_model_converted_in_float64(name, tmp_path):
    x, y = table(3)
    estimator = ESTIMATORS[name]().fit(x.astype(float), y)
    graph = api.import_model(saved(estimator, x.astype(float), tmp_path)).contents.graph
    assert not graph.nodes_of("Foreign")
    np.testing.assert_allclose(evaluate(graph, x), own_scores(estimator, x), atol=1e-4)


def test_a_pipeline_of_named_columns_finds_them_in_any_order(tmp_path):
    x, y = table(3)
    frame = pandas.DataFrame(x, columns=list("abcdef"))
    columns = compose.make_column_transformer(
        (preprocessing.StandardScaler(), ["e", "a"]), ("passthrough", ["b", "c", "d"])
    )
    estimator = make_pipeline(columns, linear_model.LogisticRegression()).fit(frame, NAMES[y])
    frame[list("fedcba")].assign(label=NAMES[y]).to_csv(tmp_path / "table.csv", index=False)
    kept = api.import_model(estimator, tmp_path / "table.csv").contents.samples
    accuracy = (kept.validation_scores.argmax(axis=1) == kept.validation_labels).mean()
    assert accuracy > estimator.score(frame, NAMES[y]) - 0.1 > 0.6


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (svm.SVC(), "not fitted"),
        (linear_model.Ridge().fit([[0], [1]], [0, 1]), "no classifier"),
        (svm.SVC(decision_function_shape="ovo").fit(*table(3)), "pairs of classes"),
    ],
)
def test_other_estimators_are_refused(estimator, cause):
    with pytest.raises(InputError, match=cause):
        api.import_model(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["forest", "histograms", "imputed", "platt"])
def test_every_fp32_variant_of_an_estimator(name, tmp_path):
    x, y = table(3, gaps=name in ("imputed", "histograms"))
    estimator = ESTIMATORS[name]().fit(x[:300], NAMES[y[:300]])
    bundle = api.export(estimator, tmp_path / "bundle", data=(x[:300], NAMES[y[:300]]))
    for variant in ("native-fp32", "onnx-fp32", "tflite-fp32"):
        scores = load(bundle, variant).scores(x[300:])
        np.testing.assert_allclose(scores, own_scores(estimator, x[300:]), atol=1e-4)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"base_score": 0.2}),
        (4, {}),
        (3, {"objective": "multi:softmax"}),
        (3, {"num_parallel_tree": 3, "subsample": 0.5}),
        (3, {"booster": "dart", "rate_drop": 0.5}),
        (3, {"early_stopping_rounds": 2, "learning_rate": 1.5}),
    ],
)
def test_xgboost_json_scores_as_xgboost_does(classes, settings, tmp_path):
    x, y = table(classes, gaps=True)
    model = xgboost.XGBClassifier(n_estimators=20, max_depth=4, n_jobs=1, **settings)
    model.fit(x[:250], y[:250], eval_set=[(x[250:], y[250:])], verbose=False)
    model.save_model(tmp_path / "model.json")
    for source in (tmp_path / "model.json", model):
        graph = api.import_model(source).contents.graph
        np.testing.assert_allclose(evaluate(graph, x), model.predict_proba(x), atol=1e-5)


def leaves(tree):
    for key, value in enumerate(tree) if isinstance(tree, list) else tree.items():
        yield tree, key
        if isinstance(value, list | dict):
            yield from leaves(value)


def test_damaged_xgboost_json_is_read_or_refused_in_one_line(tmp_path):
    x, y = table(3)
    model = xgboost.XGBClassifier(n_estimators=1, max_depth=2, n_jobs=1).fit(x, y)
    text, file = model.get_booster().save_raw("json").decode(), tmp_path / "model.json"
    random, refused = np.random.default_rng(0), 0
    for trial in range(300):
        damaged = json.loads(text)
        holder, key = (places := list(leaves(damaged)))[random.integers(len(places))]
        holder[key] = [0, 1, -1, 7, 2**40, "99999999999", "-1", "", None, [], {}][random.integers(11)]
        file.write_text(json.dumps(damaged) if trial % 5 else text[: random.integers(len(text))])
        try:
            api.import_model(file)
        except (InputError, CheckError) as error:
            refused += 1
            assert str(error).startswith(str(file)) and "\n" not in str(error)
    assert refused > 150
