"""An array for each of a model's inputs becomes one flat sample, however the arrays are stored."""

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from radaredge.recordings.readers import Reading, read_array
from radaredge.recordings.readers.several_inputs import joined_arrays
from radaredge.system.errors import InputError
from recordings import noise, save_hdf5, save_matlab_73

READING = Reading(inputs=(("iq", (4, 2)), ("gain", (1,))))
IQ, GAIN = noise(3, 4, dtype=np.complex64), noise(3, 1, seed=1)
JOINED = np.c_[IQ.view(np.float32), GAIN]
SAVERS = {
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "v5.mat": scipy.io.savemat,
    "v73.mat": save_matlab_73,
    "a.h5": save_hdf5,
}


@pytest.mark.parametrize("name", SAVERS)
def test_complex_and_real_inputs_are_joined_in_the_models_order(tmp_path, name):
    SAVERS[name](tmp_path / name, {"Gain": GAIN, "iq": IQ})
    assert_array_equal(read_array(tmp_path / name, READING), JOINED)


def test_one_sample_may_give_an_input_as_a_scalar(tmp_path):
    arrays = {"iq": IQ[0], "gain": GAIN[0].item()}
    np.savez(tmp_path / "a.npz", **arrays)
    assert_array_equal(read_array(tmp_path / "a.npz", READING), JOINED[0])
    assert_array_equal(joined_arrays("data", arrays, READING), JOINED[0])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"iq": IQ}, "needs an array for each of the model's inputs, iq, gain"),
        ({"iq": IQ, "gain": GAIN[:2]}, "do not have equally many samples"),
        ({"iq": IQ[:, :3], "gain": GAIN}, r"iq has shape \(3, 3\)"),
        ({"iq": [[1j], [1j, 2j]], "gain": GAIN}, "iq is not an array of one shape"),
    ],
)
def test_arrays_that_do_not_fit_are_named(arrays, cause):
    with pytest.raises(InputError, match=f"^data: .*{cause}"):
        joined_arrays("data", arrays, READING)
