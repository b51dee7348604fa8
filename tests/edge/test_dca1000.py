import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from recordings import cfg_text, noise, real_sample, save_dca1000

from radaredge.edge import InputError, Reading, read_array
from radaredge.edge.readers import remember
from radaredge.edge.readers.dca1000_cfg import Capture, read_cfg

small = st.integers(1, 4)


@settings(max_examples=40)
@given(small, small, small, small, st.booleans(), st.booleans())
def test_captures_of_any_layout(tmp_path, count, chirps, receivers, pairs, q_first, interleaved):
    frames = noise(count, chirps, 4 if interleaved else receivers, 2 * pairs, dtype=complex)
    save_dca1000(tmp_path / "a.bin", frames, q_first, interleaved)
    assert_array_equal(read_array(tmp_path / "a.bin"), frames)
    assert_array_equal(
        read_array(tmp_path / "a.bin", Reading(channel=receivers - 1)), frames[:, :, receivers - 1]
    )


@pytest.mark.parametrize("q_first", [False, True])
def test_a_tone_lands_in_its_bin_in_both_orders(tmp_path, q_first):
    tone = np.round(900 * np.exp(2j * np.pi * 5 * np.arange(64) / 64))
    save_dca1000(tmp_path / "a.bin", np.broadcast_to(tone, (1, 2, 4, 64)), q_first)
    assert (np.abs(np.fft.fft(read_array(tmp_path / "a.bin"))).argmax(-1) == 5).all()
    other = Reading(iq_order="iq" if q_first else "qi")
    assert (np.abs(np.fft.fft(read_array(tmp_path / "a.bin", other))).argmax(-1) == 64 - 5).all()


def test_real_twelve_bit_samples_get_their_sign(tmp_path):
    frames = noise(2, 3, 2, 5, dtype=np.int16)
    (frames & 0xFFF).tofile(tmp_path / "a.bin")
    (tmp_path / "radar.cfg").write_text(cfg_text(3, 2, 5, bits=12, is_real=True))
    assert_array_equal(read_array(tmp_path / "a.bin"), frames)


def test_the_layout_is_remembered_and_a_contrary_one_refused(tmp_path):
    path, frames = tmp_path / "a.bin", noise(2, 4, 2, 8, dtype=complex)
    save_dca1000(path, frames)
    reading = remember(path)
    path.with_suffix(".cfg").unlink()
    assert_array_equal(read_array(path, reading), frames)
    with pytest.raises(InputError, match="--cfg"):
        read_array(path)
    path.with_suffix(".cfg").write_text(cfg_text(2, 4, 8))
    with pytest.raises(InputError, match=r"a\.cfg describes other frames"):
        read_array(path, reading)
    assert read_array(path, reading.changed({"cfg": path.with_suffix(".cfg")})).shape == (2, 2, 4, 8)


def test_missing_frames_give_expected_and_actual_bytes(tmp_path):
    save_dca1000(tmp_path / "a.bin", noise(2, 4, 2, 8, dtype=complex))
    (tmp_path / "a.cfg").write_text(cfg_text(4, 2, 8, frames=3))
    with pytest.raises(InputError, match=r"has 512 bytes, but a\.cfg implies 768"):
        read_array(tmp_path / "a.bin")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lvdsStreamCfg -1 0", "lvdsStreamCfg -1 1", "more than ADC data"),
        ("dfeDataOutputMode 1", "dfeDataOutputMode 3", "advanced frames"),
        ("sensorStart", "profileCfg 1 77 429 7 57 0 0 70 1 16 5209 0 0 30", "profileCfg lines differ"),
        ("frameCfg", "% frameCfg", "no frameCfg line"),
    ],
)
def test_layouts_that_are_not_read(tmp_path, old, new, cause):
    (tmp_path / "a.cfg").write_text(cfg_text(4, 2, 8).replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_cfg(tmp_path / "a.cfg")


@given(st.data(), st.text("0123456789-. \n%x", max_size=4))
def test_any_edit_of_a_cfg_is_a_layout_or_a_message(tmp_path, data, added):
    text = cfg_text(4, 2, 8)
    place = data.draw(st.integers(0, len(text)))
    (tmp_path / "a.cfg").write_text(text[:place] + added + text[place + 1 :])
    try:
        assert read_cfg(tmp_path / "a.cfg")[0].frame_words > 0
    except InputError as error:
        assert "a.cfg" in str(error)


def test_the_measured_frame(tmp_path):
    path = real_sample("formats/dca1000_one_frame.bin")
    with pytest.raises(InputError, match=r"16,384 bytes.*131,072"):
        read_array(path)
    assert read_cfg(path.with_name("xwr18xx_other_capture.cfg")) == (Capture(32, 4, 256, q_first=True), 0)
    (tmp_path / "a.cfg").write_text(cfg_text(4, 4, 256, q_first=True))
    samples = read_array(shutil.copy(path, tmp_path / "a.bin")).ravel()
    assert samples[[4065, 3293, 415]].tolist() == [223 + 120j, -90 - 615j, -88 + 193j]
