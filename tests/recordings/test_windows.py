import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from radaredge.edge import InputError
from radaredge.recordings.readers.recording import held
from radaredge.recordings.samples import InputSpec, samples_in
from radaredge.recordings.windows import Cutter, Windowing
from recordings import noise


@given(
    st.integers(1, 7), st.integers(1, 9), st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=12)
)
def test_windows_do_not_depend_on_how_frames_arrive(length, hop, blocks):
    cutter, found, lost = Cutter(Windowing(length, hop)), {}, set()
    for count, is_lost in blocks:
        numbers = np.arange(cutter.position, cutter.position + count)
        if is_lost:
            lost.update(numbers.tolist())
            cutter.skip(count)
        else:
            starts, windows = cutter.push(numbers)
            found.update(zip(starts, windows.tolist(), strict=True))
    whole = [list(range(start, start + length)) for start in range(0, cutter.position - length + 1, hop)]
    assert len(whole) == Windowing(length, hop).count(cutter.position)
    assert found == {window[0]: window for window in whole if not lost & set(window)}


def gathered(array, spec):
    places, batches = zip(*samples_in(held("a.npy", array), spec), strict=True)
    return [place for some in places for place in some or [None]], np.concatenate(batches)


@pytest.mark.parametrize(
    "form", [np.asarray, np.atleast_2d, lambda x: x[:, None], lambda x: np.c_[x.real, x.imag]]
)
def test_a_long_signal_in_any_form(form):
    signal = noise(300_000, dtype=np.complex64)
    starts, windows = gathered(form(signal), InputSpec((500,), "complex64", window=Windowing(500, 333)))
    assert starts == list(range(0, 299_501, 333))
    assert_array_equal(windows.view(np.complex64)[..., 0], [signal[start : start + 500] for start in starts])


@pytest.mark.parametrize(
    ("shape", "spec", "places"),
    [
        ((6,), InputSpec((6,)), [None]),
        ((6, 1), InputSpec((6,)), [None]),
        ((300, 6), InputSpec((6,)), list(range(300))),
        ((9, 7), InputSpec((1, 4, 4), crop=True), [None]),
        ((1, 9, 7), InputSpec((1, 4, 4), crop=True), [None]),
        ((3, 9, 7), InputSpec((1, 4, 4), crop=True), [0, 1, 2]),
        ((3, 9, 7), InputSpec((3, 4, 4), crop=True), [None]),
        ((2, 6, 2), InputSpec((6,), "complex64"), [0, 1]),
    ],
)
def test_one_sample_or_a_stack(shape, spec, places):
    assert gathered(noise(*shape), spec)[0] == places


@pytest.mark.parametrize(
    ("array", "spec", "cause"),
    [
        (noise(3, 2), InputSpec((4, 2), window=Windowing(4, 1)), "3 frames .* needs 4"),
        (noise(2, 50), InputSpec((4, 2), window=Windowing(4, 1)), "`time_axis`"),
        (noise(9, 3, 2), InputSpec((4, 2, 3), window=Windowing(4, 1)), r"frames of shape \(2, 3\)"),
        (noise(9, dtype=complex), InputSpec((4,), window=Windowing(4, 1)), "is complex"),
        (np.r_[np.ones(7), np.nan], InputSpec((4,), window=Windowing(4, 2)), "from frame 4 holds NaN"),
        (np.r_[np.ones((299, 2)), [[1, 1e20]]], InputSpec((2,)), "sample 299 holds a value beyond"),
        (noise(3, 2), InputSpec((2, 3)), "neither a sample"),
    ],
)
def test_what_does_not_fit(array, spec, cause):
    with pytest.raises(InputError, match=f"a.npy: .*{cause}"):
        gathered(array, spec)


def test_a_hop_of_zero():
    with pytest.raises(InputError, match="hop"):
        Windowing(4, 0)
