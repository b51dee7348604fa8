from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hard_network import hard_run, textures
from hypothesis import Phase, given, settings
from random_graphs import networks
from sklearn.metrics import balanced_accuracy_score
from tiny_runs import conv, tiny_run

from radaredge import api
from radaredge.api.int8_planning import _train, plan_within
from radaredge.export.confidence import with_temperature
from radaredge.graph.builder import Builder
from radaredge.graph.executor import evaluate
from radaredge.graph.model import Scale
from radaredge.graph.passes.int8 import apply_plan
from radaredge.graph.run import Run, Samples, load_run, save_run
from radaredge.quantize.bias_correction import bias_corrected
from radaredge.quantize.calibration import calibrate
from radaredge.quantize.diagnosis import diagnose
from radaredge.quantize.equalisation import equalised
from radaredge.quantize.fine_tuning import fine_tuned
from radaredge.quantize.ranges import clipped, extremes
from radaredge.recordings.samples import InputSpec


@pytest.fixture(scope="module")
def hard():
    return hard_run()


def error(run, plan):
    return np.abs(
        evaluate(apply_plan(run.graph, plan), run.samples.validation) - run.samples.validation_scores
    ).mean()


def test_an_easy_network_stops_at_the_first_step():
    notes = plan_within(tiny_run(), 0.3).notes
    assert (notes["met"], [step["step"] for step in notes["steps"]]) == (True, ["calibration, min-max"])
    assert notes["judged_by"] == "accuracy and the divergence of the scores"


def test_a_hard_network_comes_within_half_a_point(hard, tmp_path):
    samples, labels = textures(6000, 3)

    def points(graph):
        return (evaluate(graph, samples).argmax(axis=1) == labels).mean() * 100

    save_run(replace(hard, plan=plan_within(hard, 0.3)), tmp_path / "run")
    run = load_run(tmp_path / "run")
    assert (
        points(run.graph) - points(apply_plan(run.graph, calibrate(run.graph, run.samples.calibration))) > 5
    )
    assert points(run.graph) - points(apply_plan(run.graph, run.plan)) <= 0.5
    assert run.plan.notes["met"]
    assert len(run.plan.notes["left_float"]) <= 2


def test_a_budget_that_nothing_meets_tries_every_step_and_keeps_the_best(hard):
    notes = plan_within(hard, 0.0).notes
    steps = {step["step"].partition(",")[0]: step["drop_points"] for step in notes["steps"]}
    assert list(steps) == [
        "calibration",
        "equalisation",
        "bias correction",
        "fine-tuning",
        "layers left in float",
    ]
    assert not notes["met"]
    assert notes["step"] == min(notes["steps"], key=lambda step: step["drop_points"])["step"]


@settings(max_examples=40, phases=[Phase.generate])
@given(networks(most_layers=4))
def test_equalisation_leaves_the_float_result_alone(network):
    graph, samples = network
    np.testing.assert_allclose(
        evaluate(graph.with_constants(equalised(graph, samples)), samples),
        evaluate(graph, samples),
        atol=1e-4,
        rtol=1e-4,
    )


def test_equalisation_evens_out_the_channels(hard):
    def spread(graph):
        peaks = evaluate(graph.ending_at("stem"), hard.samples.calibration).max(axis=(0, 2, 3))
        return peaks.max() / peaks.min()

    assert spread(hard.graph) > 50
    assert spread(
        hard.graph.with_constants(equalised(hard.graph, hard.samples.calibration))
    ) == pytest.approx(1, abs=1e-3)


def test_clipping_rules_give_up_an_outlier():
    builder, samples = (
        Builder("samples", (1, 1000)),
        np.random.default_rng(0).normal(size=(2000, 1000)).astype(np.float32),
    )
    graph, samples[0, 0] = builder.finish(builder.add("Relu", "samples")), 60
    rules = clipped(graph, extremes(graph, ["samples"], samples), samples)
    assert rules["percentile"]["samples"] == pytest.approx(np.quantile(samples, [1e-4, 1 - 1e-4]), abs=0.05)

    def mean_square_error(low, high):
        step = (high - low) / 255
        return np.square(np.round(samples.clip(low, high) / step) * step - samples).mean()

    best = min(mean_square_error(-4.5, high) for high in range(4, 61, 4))
    assert mean_square_error(*rules["least error"]["samples"]) <= 1.02 * best


def test_logits_are_cut_where_they_decide_nothing():
    run = with_temperature(tiny_run(), 2.0)
    graph = run.graph.with_constants(
        {name: run.graph.constants[name] * 50 for name in ("classifier:1", "classifier:2")}
    )
    whole = extremes(graph, ["classifier"], run.samples.calibration)
    kept = clipped(graph, whole, run.samples.calibration)["percentile"]["classifier"]
    logits = evaluate(graph.ending_at("classifier"), run.samples.calibration)
    assert np.ptp(kept) < np.ptp(whole["classifier"]) / 2
    np.testing.assert_array_equal(logits.clip(*kept).argmax(axis=1), logits.argmax(axis=1))


def test_bias_correction_removes_the_mean_error():
    random, builder = np.random.default_rng(0), Builder("samples", (1, 8, 6, 6))
    graph = builder.finish(conv(builder, conv(builder, "samples", random, 8, relu=True), random, 8))
    builder.constants["conv:1"][:, 0, 0, 0] = 30  # coarse steps for all the other weights
    samples = random.normal(5, 1, (200, 8, 6, 6)).astype(np.float32) * (np.arange(8) > 0)[:, None, None]
    plan = calibrate(graph, samples)
    before, after = (
        np.abs(
            (evaluate(apply_plan(graph, each), samples) - evaluate(graph, samples)).mean(axis=(0, 2, 3))
        ).max()
        for each in (plan, bias_corrected(graph, plan, samples))
    )
    assert after < before / 10


def test_fine_tuning_helps_and_keeps_the_scales(hard):
    plan = calibrate(hard.graph, hard.samples.calibration)
    tuned = fine_tuned(hard.graph, plan, hard.samples.calibration, _train, lambda plan: -error(hard, plan))
    assert tuned.scales == plan.scales
    assert error(hard, tuned) < 0.8 * error(hard, plan)
    rounded = apply_plan(hard.graph, tuned)
    assert min(rounded.integers(f"{layer}:1").min() for layer in ("stem", "depthwise", "pointwise")) >= -127


def test_the_diagnosis_blames_the_layer_at_fault():
    run = tiny_run()
    good = run.plan.scales["classifier"]
    plan = replace(run.plan, scales={**run.plan.scales, "classifier": Scale(good.step / 10, good.zero)})
    errors = {
        e.layer: e
        for e in diagnose(run.graph, plan, run.samples.validation, lambda a, b: float(np.abs(a - b).mean()))
    }
    assert max(errors.values(), key=lambda e: e.lost_alone_points).layer == "classifier"
    assert errors["classifier"].clipped_share > 0.3 > 0.01 > errors["stem"].clipped_share
    assert errors["classifier"].sqnr_db < 5 and errors["stem"].sqnr_db > 30


def test_the_estimate_for_large_models_is_close_to_the_trials(monkeypatch):
    run = tiny_run()
    good = run.plan.scales["stem"]
    plan = replace(run.plan, scales={**run.plan.scales, "stem": Scale(good.step * 12, good.zero)})

    def moved_lead(found, expected):
        second, best = np.take_along_axis(np.log(found / expected), expected.argsort()[:, -2:], axis=1).T
        return float(np.abs(best - second).mean())

    def losses():
        return [
            error.lost_alone_points
            for error in diagnose(run.graph, plan, run.samples.validation[:16], moved_lead)
        ]

    tried = losses()
    monkeypatch.setattr("radaredge.quantize.diagnosis._MOST_WORK", 0)
    estimated = losses()
    assert estimated != tried
    np.testing.assert_allclose(estimated, tried, rtol=0.3, atol=0.02 * max(tried))


def run_of(graph, samples):
    """Labelled with the float model's own answers."""
    scores = evaluate(graph, samples)
    kept = Samples(samples, samples, scores.argmax(axis=1), scores, np.empty(0, np.uint64))
    return Run(graph, tuple("abc"[: scores.shape[1]]), InputSpec(samples.shape[1:]), kept, scores="logits")


def test_a_lost_near_tie_is_won_back_and_not_called_within_budget():
    random, builder = np.random.default_rng(0), Builder("samples", (1, 2))
    # What the logits have in common makes their steps so coarse that the second row's lead is rounded away.
    logits = builder.add("Dense", "samples", np.eye(2), np.full(2, 200))
    builder.section = "head"
    graph = builder.finish(builder.add("Softmax", logits, axis=1))
    samples = (8 * np.eye(2)[np.arange(60) % 2] + random.normal(0, 0.5, (60, 2))).astype(np.float32)
    samples[1] = (3.9, 4.0)
    run = replace(run_of(graph, samples), scores="probabilities")

    def accuracy(plan):
        answers = evaluate(apply_plan(graph, plan), samples).argmax(axis=1)
        return balanced_accuracy_score(run.samples.validation_labels, answers)

    assert accuracy(calibrate(graph, samples)) < 0.99
    plan = plan_within(run, 0.3)
    assert plan.notes["met"] and plan.int8_nodes
    assert accuracy(plan) == 1


def test_fine_tuning_shows_its_score_as_agreement(hard):
    samples, updates = hard.samples.calibration[:32], []
    train = partial(_train, progress=updates.append)
    fine_tuned(hard.graph, calibrate(hard.graph, samples), samples, train, lambda _: 0.986)
    progress = str(updates[-1])
    assert "agreement with fp32 98.6%" in progress and "validation" not in progress


def test_a_model_without_weights_gets_no_plan(tmp_path):
    builder = Builder("samples", (1, 3))
    graph = builder.finish(builder.add("Relu", builder.add("Mul", "samples", 2.0)))
    save_run(run_of(graph, np.eye(3, dtype=np.float32)), tmp_path / "run")
    assert api.quantize(tmp_path / "run").contents.plan is None
    assert load_run(tmp_path / "run").plan is None


def _power(builder, x):
    return builder.add("Add", builder.add("Mul", x, x), 1e-6)


SINGULAR = {
    "a root in a divisor": lambda builder, x: builder.add("Div", x, builder.add("Sqrt", _power(builder, x))),
    "a logarithm": lambda builder, x: builder.add("Log", builder.reshape(_power(builder, x), (1, 4, 1))),
    "a negative power": lambda builder, x: builder.add("Pow", _power(builder, x), -0.25),
    "a sigmoid's tail": lambda builder, x: builder.add("Log", builder.add("Sigmoid", x)),
    "an epsilon in a bias": lambda builder, x: builder.add(
        "Log", builder.add("Dense", builder.add("Relu", x), np.eye(4), np.full(4, 1e-4))
    ),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_rounding_takes_no_operand_to_zero_that_must_stay_above_it(name):
    random, builder = np.random.default_rng(0), Builder("samples", (1, 4))
    hidden = builder.add("Dense", "samples", random.normal(size=(4, 4)), np.zeros(4), name="first")
    features = builder.reshape(SINGULAR[name](builder, hidden), (1, 4))
    graph = builder.finish(
        builder.add("Dense", features, random.normal(size=(3, 4)), np.zeros(3), name="last")
    )
    samples = random.normal(0, 3, (300, 4)).astype(np.float32)
    plan = calibrate(graph, samples)
    rounded = apply_plan(graph, plan)
    assert np.isfinite(evaluate(rounded.ending_at(features), samples)).all()
    assert {"first", "last"} <= set(plan.int8_nodes)
