from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from radaredge.recordings.readers import Reading, open_recording
from radaredge.recordings.readers.recording import held
from radaredge.recordings.samples import InputSpec, fit, samples_in
from radaredge.system.errors import InputError

GREY, COLOUR = InputSpec((1, 16, 16), crop=True), InputSpec((3, 16, 16), crop=True)
REAL, IQ = InputSpec((40,)), InputSpec((40,), "complex64")


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def samples(array, spec, name="a.npy", **marks):
    return np.concatenate([floats for _, floats in samples_in(replace(held(name, array), **marks), spec)])


def laid_out(array, axes, layout):
    """The axes that the layout lacks have size one."""
    return np.einsum(f"{axes}->{layout}", array)


@pytest.mark.parametrize(
    ("count", "spec", "layout"),
    [
        *((count, GREY, layout) for count in (5, 50) for layout in ("nhw", "hwn")),
        *(
            (count, spec, layout)
            for count in (2, 20)
            for spec in (GREY, COLOUR)
            for layout in ("nchw", "nhwc", "hwcn")
        ),
        *((1, spec, layout) for spec in (GREY, COLOUR) for layout in ("chw", "hwc")),
    ],
)
def test_chips_in_any_layout(count, spec, layout):
    chips = noise(count, spec.shape[0], 20, 20)
    assert_array_equal(samples(laid_out(chips, "nchw", layout), spec), chips[..., 2:-2, 2:-2])


@pytest.mark.parametrize("layout", ["nhw", "hwn"])
@pytest.mark.parametrize("count", [20, 24, 30])
def test_oblong_chips_are_found_by_the_size_of_the_training_chips(layout, count):
    chips, spec = noise(count, 1, 20, 24), replace(GREY, recorded_size=(20, 24))
    assert_array_equal(samples(laid_out(chips, "nchw", layout), spec), chips[..., 2:-2, 4:-4])


@pytest.mark.parametrize(
    ("shape", "spec", "name"),
    [
        ((20, 20, 20), GREY, "a.npy"),
        ((30, 20, 24), GREY, "a.npy"),
        ((20, 20, 3), GREY, "a.npy"),
        ((40, 40), REAL, "a.mat"),
        ((40, 2), REAL, "a.npy"),
        ((6, 5), InputSpec((6,)), "a.npy"),
    ],
)
def test_an_ambiguous_shape_names_the_choice(shape, spec, name):
    with pytest.raises(InputError, match=r"a\.\w+: shape .* stack_axis="):
        samples(noise(*shape), spec, name)


def test_a_cube_of_smooth_chips_is_cut_along_the_first_axis_but_never_across_them():
    chips = noise(20, 1, 1) + noise(20, 20, 20) / 10
    assert_array_equal(samples(chips, GREY)[:, 0], chips[:, 2:-2, 2:-2])
    with pytest.raises(InputError, match="stack_axis=2"):
        samples(chips.transpose(1, 2, 0), GREY)
    assert_array_equal(
        samples(chips.transpose(1, 2, 0), replace(GREY, stacked="last"))[:, 0], chips[:, 2:-2, 2:-2]
    )


@pytest.mark.parametrize(("count", "layout"), [(20, "hwn"), (3, "hwn"), (30, "nhw"), (1, "hw")])
def test_a_remembered_stack_axis_does_not_cut_files_of_another_layout(tmp_path, count, layout):
    chips, reading = noise(count, 1, 20, 20), Reading(stack_axis=-1)
    np.save(tmp_path / "a.npy", laid_out(chips, "nchw", layout))
    ((_, found),) = samples_in(open_recording(tmp_path / "a.npy", reading), replace(GREY, reading=reading))
    assert_array_equal(found, chips[..., 2:-2, 2:-2])


@pytest.mark.parametrize("layout", ["nlp", "lnp", "npl", "lpn"])
def test_echoes_in_any_layout(layout):
    echoes = noise(7, 40, 2)
    assert_array_equal(samples(laid_out(echoes, "nlp", layout), IQ), echoes)
    assert_array_equal(
        samples(laid_out(echoes[..., :1], "nlp", layout.replace("p", "")), REAL), echoes[..., 0]
    )


def test_pictures_keep_their_colours():
    picture = noise(3, 16, 16)
    assert_array_equal(
        samples(picture, InputSpec((16, 16, 3)), is_picture=True)[0], picture.transpose(1, 2, 0)
    )
    assert_array_equal(samples(picture[0], COLOUR, is_picture=True)[0], picture[[0, 0, 0]])
    with pytest.raises(InputError, match="is in colour"):
        samples(picture, GREY, is_picture=True)


def test_a_batch_in_python_is_never_cut_across_its_chips():
    with pytest.raises(InputError, match=r"np\.moveaxis"):
        fit(noise(20, 20, 50), GREY, "x")
    assert len(fit(noise(20, 20, 20), GREY, "x")) == 20
    assert len(fit(noise(20, 20, 50), replace(GREY, recorded_size=(20, 50)), "x")) == 20
