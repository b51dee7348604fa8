"""The ways from Python into a library: one sample, a small batch, and a batch that threads share."""

import gc
import inspect
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest
from tiny_runs import chips

from radaredge.edge import InputError, Model, load
from radaredge.edge.runtimes.native import NativeRuntime
from radaredge.edge.runtimes.threads import Threads, chunks


@pytest.fixture
def model(tiny_bundle):
    return load(tiny_bundle, "native-fp32")


def test_one_plain_sample_runs_no_python(model, monkeypatch):
    batch = chips(40)[0]
    expected = model.scores(batch)
    monkeypatch.delattr(NativeRuntime, "run")
    np.testing.assert_array_equal(np.concatenate([model.scores(one) for one in batch[:, None]]), expected)


def test_one_sample_in_any_other_form_gets_the_same_scores(model):
    sample = chips(1)[0].astype(np.float32)
    misaligned = np.frombuffer(b"\0" + sample.tobytes(), np.float32, offset=1).reshape(sample.shape)
    forms = (
        np.asfortranarray(sample),
        np.repeat(sample, 2, 3)[..., ::2],
        sample[..., ::-1].copy()[..., ::-1],
        sample.astype(">f4"),
        sample.astype(np.float64),
        pickle.loads(pickle.dumps(sample)),
        misaligned,
        sample[0],
        memoryview(sample),
    )
    for scores in (*map(model.scores, forms), model.scores(batch=sample)):
        np.testing.assert_array_equal(scores, model.scores(sample))


def test_wrong_calls_raise_as_those_of_a_method_do(model):
    sample = chips(1)[0]
    assert inspect.signature(model.scores).parameters.keys() == {"batch"}
    for arguments, keywords in (((), {}), ((sample, sample), {}), ((sample,), {"threads": 2})):
        with pytest.raises(TypeError):
            model.scores(*arguments, **keywords)
    for wrong in (None, 1.0, sample.reshape(1, 1, 8, 32), sample.ravel()):
        with pytest.raises(InputError):
            model.scores(wrong)


def test_calls_keep_nothing_alive(tiny_bundle):
    model, sample = load(tiny_bundle, "native-fp32"), chips(1)[0]
    references, scores, whole = sys.getrefcount(sample), weakref.ref(model.scores(sample)), weakref.ref(model)
    assert scores() is None and sys.getrefcount(sample) == references
    del model
    gc.collect()
    assert whole() is None


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_of_every_size_keep_their_own_scores(tiny_bundle, model, threads):
    batch, shared = chips(300)[0], load(tiny_bundle, "native-fp32", threads)
    expected, sizes = np.concatenate([model.scores(one) for one in batch[:, None]]), (150, 1, 2, 32, 33)
    found = {
        (start, size): Model.scores(shared, batch[start:][:size]) for size in sizes for start in (0, 150)
    }
    for (start, size), scores in found.items():
        np.testing.assert_array_equal(scores, expected[start:][:size])


@pytest.mark.parametrize(("rows", "threads", "fewest"), [(1, 2, 0), (2, 2, 0), (256, 2, 3), (37, 5, 100)])
def test_chunks_hold_each_row_once(rows, threads, fewest):
    planned = chunks(rows, threads, fewest)
    assert [start + place for start, count in planned for place in range(count)] == list(range(rows))


def test_a_slow_thread_takes_only_one_chunk():
    caller, helper_began, rest_done, done = threading.get_ident(), threading.Event(), threading.Event(), []

    def work(start, count):
        if threading.get_ident() != caller:
            helper_began.set()
            assert rest_done.wait(60)
            return -count
        assert helper_began.wait(60)
        done.append(count)
        if start + count == 100:
            rest_done.set()
        return count

    statuses = Threads(2).run(work, 100)
    assert sum(map(abs, statuses)) == 100 and sum(done) >= 75
