import numpy as np

from radaredge.train.auto.choice import Entry, LatencyPenalty, select_ensemble
from radaredge.train.auto.scoring import Scorer
from radaredge.train.auto.trials import Outcome
from radaredge.train.auto.views import View
from radaredge.train.front_ends.values import PlainValues
from radaredge.train.recipe import Member

LABELS = np.arange(3000) % 3
VIEW = View(PlainValues(kind="values"), (4,), 0.0, 3000)
SCORER = Scorer(LABELS, 3000)


def entry(lead, latency_us, errors=0, gain=1.0):
    """Entries with the same `errors` err on the same rows."""
    logits = gain * np.float32(
        lead * np.eye(3)[LABELS] + np.random.default_rng(errors).normal(size=(3000, 3))
    )
    return Entry(
        Member(model={"kind": "kernel"}), VIEW, Outcome(logits, latency_us, 1.0), SCORER.score([logits])
    )


def chosen(entries, penalty):
    return [
        next(place for place, one in enumerate(entries) if one is member)
        for member in select_ensemble(entries, SCORER, penalty).entries
    ]


def test_within_noise_the_faster_wins_and_beyond_it_the_better():
    assert chosen([entry(2.02, 400), entry(2.0, 4)], LatencyPenalty(20)) == [1]
    assert chosen([entry(3.5, 400), entry(2.0, 4)], LatencyPenalty(20)) == [0]


def test_nothing_over_the_limit_wins_however_good():
    assert chosen([entry(6, 30), entry(2, 4), entry(1.8, 18, errors=1)], LatencyPenalty(20, most_us=20)) == [
        1
    ]


def test_models_that_err_on_other_rows_are_joined_whatever_their_scales():
    entries = [entry(2, 4), entry(1.9, 4), entry(2, 4, errors=1, gain=50.0)]
    selection = select_ensemble(entries, SCORER, LatencyPenalty(20))
    assert sorted(chosen(entries, LatencyPenalty(20))) == [0, 2]
    assert 40 < max(selection.score.weights) / min(selection.score.weights) < 60
    assert (selection.logits.argmax(1) == LABELS).mean() > entries[0].score.balanced_accuracy + 0.05


def test_time_is_cheap_up_to_a_plain_model_that_no_quick_one_matches():
    plain = entry(3.0, 400)
    assert LatencyPenalty(20).affording([plain], [plain, entry(2.0, 4)]).fair_us >= 400
    assert LatencyPenalty(20).affording([plain], [plain, entry(3.1, 4)]).fair_us == 20
    assert LatencyPenalty(20).affording([plain], [plain, entry(5.0, 900)]).fair_us == 20


def test_a_rare_class_counts_as_much_as_a_common_one():
    labels = np.r_[np.zeros(990, int), np.ones(10, int)]
    assert Scorer(labels, 1000).score([np.tile(np.float32([3, 0]), (1000, 1))]).balanced_accuracy == 0.5
