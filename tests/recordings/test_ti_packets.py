"""TI's UART packets: each demo's layout, a real capture, and streams that were cut, flipped and padded."""

import struct
import tracemalloc

import numpy as np
import pytest
from fake_ti import CFG, DEMOS, MAGIC, capture, packet, random_clouds, sdk3_packet
from hypothesis import given, settings
from hypothesis import strategies as st

from radaredge.recordings.readers import Reading, open_recording
from radaredge.recordings.sensors import Frame, Lost
from radaredge.recordings.sensors.ti_cfg import configuration_of
from radaredge.recordings.sensors.ti_uart import find_packets, parse
from radaredge.system.errors import InputError
from recordings import real_sample

REAL = "sensors/ti_uart.dat"
seeds = st.integers(0, 2**32)


def frames_in(*pieces, configuration=None):
    return [item for item in parse(pieces, configuration) if isinstance(item, Frame)]


def sent_by(demo, rng, count=12):
    """The packets, and their clouds. A third are empty."""
    sizes = rng.integers(1, 12, count) * (np.arange(count) % 3 != 1)
    return zip(
        *(DEMOS[demo](number, size, rng) for number, size in enumerate(sizes.tolist(), 100)), strict=True
    )


def real_packets():
    return [MAGIC + rest for rest in real_sample(REAL).read_bytes().split(MAGIC)[1:-1]]


def in_pieces(content, rng):
    cuts = sorted(rng.integers(0, len(content) + 1, 40))
    return [content[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(content)], strict=True)]


@pytest.mark.parametrize("demo", DEMOS)
def test_each_demos_points_and_empty_frames_come_a_byte_at_a_time(demo):
    packets, clouds = sent_by(demo, np.random.default_rng(0))
    items = list(parse(bytes([byte]) for byte in b"".join(packets)))
    assert [item.number for item in items] == list(range(100, 112))
    for item, cloud in zip(items, clouds, strict=True):
        np.testing.assert_allclose(item.values, cloud, rtol=1e-5, atol=1e-5)


def test_sdk_2s_doppler_bins_become_metres_a_second():
    content, cloud = DEMOS["sdk2-xwr14"](1, 9, np.random.default_rng(0))
    (frame,) = frames_in(content, configuration=configuration_of(CFG, "radar.cfg"))
    wavelength_m, frame_s = 0.005, 32 * 150e-6
    np.testing.assert_allclose(frame.values[:, 3], cloud[:, 3] * wavelength_m / (2 * frame_s), rtol=1e-3)


def test_the_real_capture_gives_its_known_frames():
    frames = list(parse([real_sample(REAL).read_bytes()]))
    assert [frame.number for frame in frames] == list(range(30_584, 30_601))
    assert (sum(len(frame.values) for frame in frames), len(frames[0].values)) == (2275, 126)
    assert frames[0].values[0, :2] == pytest.approx([-0.0150, 0.0410], abs=1e-4)
    recording = open_recording(real_sample(REAL))
    assert (len(recording), recording[:][..., 0].sum(), recording.rate_hz) == (17, 2275, 10)


def garbage(rng, packets):
    """Noise, silence, or the start of a packet, whose length and version may be any."""
    false_header = MAGIC + struct.pack("<2I", rng.integers(2**32), 32 * rng.integers(2, 999)) + rng.bytes(40)
    start = packets[rng.integers(len(packets))][: rng.integers(1, 36)]
    return [rng.bytes(rng.integers(1, 300)), bytes(rng.integers(1, 70)), false_header, start][rng.integers(4)]


def damaged(packets, rng, kinds):
    """The stream, and for each packet that was left whole, where it now starts."""
    content, whole = bytearray(), {}
    for index, sent in enumerate(packets):
        if rng.random() < 0.3:
            content += garbage(rng, packets)
        changed, place = bytearray(sent), rng.integers(1, len(sent))
        match rng.choice(kinds) if rng.random() < 0.4 else None:
            case "cut":
                del changed[place : place + rng.choice([1, 3, 4, 16, 32, 10**4])]
            case "behead":
                del changed[:place]
            case "pad":
                changed[place:place] = garbage(rng, packets)
            case "flip":
                changed[rng.integers(len(sent))] ^= 1 << rng.integers(8)
            case None:
                whole[index] = len(content)
        content += changed
    return bytes(content), whole


def check_damage(packets, rng):
    """No crash. Every untouched packet is found, and nothing but a packet that was sent is taken for one."""
    clean = [found for _, found in find_packets(packets, 1)]
    content, whole = damaged(packets, rng, ["cut", "behead", "pad", "flip"])
    found = {where.start: found for where, found in find_packets([content], 1)}
    for index, start in whole.items():
        assert found[start].number == clean[index].number
        assert np.array_equal(found[start].points, clean[index].points)
    # A frame from a damaged packet is still that packet's, with its count of points.
    sizes = iter(len(each.points) for each in clean)
    assert all(len(each.points) in sizes for each in found.values() if len(each.points))
    assert len(found) <= len(packets)
    in_bits = [
        (where.start, each.points.tobytes()) for where, each in find_packets(in_pieces(content, rng), 1)
    ]
    assert in_bits == [(start, each.points.tobytes()) for start, each in found.items()]
    numbers = [frame.number for frame in frames_in(content)]
    assert len(numbers) == len(found) and numbers == sorted(set(numbers))


@pytest.mark.parametrize("demo", DEMOS)
@settings(max_examples=60)
@given(seed=seeds)
def test_every_untouched_packet_is_found_and_none_is_invented(demo, seed):
    rng = np.random.default_rng(seed)
    check_damage(next(iter(sent_by(demo, rng))), rng)


def test_every_untouched_packet_of_the_real_capture_is_found():
    packets, rng = real_packets(), np.random.default_rng(0)
    for _ in range(60):
        check_damage(packets, rng)


@pytest.mark.parametrize("demo", ["sdk3", "sdk2-xwr16", "sdk2-xwr14", "tracker", "xwrl6432"])
@settings(max_examples=60)
@given(seed=seeds)
def test_lost_or_added_bytes_change_no_point_where_another_tlv_follows_the_points(demo, seed):
    rng = np.random.default_rng(seed)
    packets, _ = sent_by(demo, rng)
    clean = {found.points.tobytes() for _, found in find_packets(packets, 1)}
    content, _ = damaged(packets, rng, ["cut", "behead", "pad"])
    assert {found.points.tobytes() for _, found in find_packets([content], 1)} <= clean


@pytest.mark.parametrize("demo", DEMOS)
def test_a_packet_that_lost_any_one_stretch_is_dropped_and_counted(demo):
    rng = np.random.default_rng(1)
    first, second, third = (DEMOS[demo](number, 3, rng)[0] for number in (7, 8, 9))
    for place in range(1, len(second)):
        for lost_bytes in (1, 8, 1000):
            before, lost, after = parse([first + second[:place] + second[place + lost_bytes :] + third])
            assert (before.number, lost.frames, after.number) == (7, 1, 9)


def test_bytes_added_among_the_last_points_show_in_the_padding():
    rng = np.random.default_rng(1)
    *before, third, fourth = (DEMOS["sdk3-spherical"](number, 3, rng)[0] for number in (5, 6, 7, 8))
    for place in range(1, 40 + 16 + 3 * 20):
        frames = frames_in(*before, third[:place] + b"\x01\x00" + third[place:], fourth)
        assert [frame.number for frame in frames] == [5, 6, 8]
    other_padding = third.replace(b"\x0f" * 12, bytes(12))
    assert other_padding != third and len(frames_in(*before, other_padding, fourth)) == 4


def test_no_flip_in_a_header_adds_a_frame_or_changes_a_point():
    clouds = random_clouds(3, seed=2)
    first, second, third = (sdk3_packet(number, cloud) for number, cloud in enumerate(clouds, 5000))
    for bit in range(8 * 48):
        flipped = bytearray(second)
        flipped[bit // 8] ^= 1 << bit % 8
        frames = frames_in(first, flipped, third)
        assert [frame.number for frame in frames] in ([5000, 5001, 5002], [5000, 5002])
        assert all(np.array_equal(frame.values, clouds[frame.number - 5000]) for frame in frames)


def test_doppler_bins_are_never_taken_for_metres_a_second(tmp_path):
    (tmp_path / "1.dat").write_bytes(DEMOS["sdk2-xwr14"](1, 9, np.random.default_rng(0))[0])
    trained = Reading(points=("x", "y", "velocity"))
    with pytest.raises(InputError, match="have no 'velocity', only x, y, z, doppler_bin"):
        open_recording(tmp_path / "1.dat", trained)
    (tmp_path / "1.cfg").write_text(CFG)
    assert open_recording(tmp_path / "1.dat", trained).shape == (1, 9, 4)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e20])
def test_a_point_that_no_radar_could_give_condemns_its_packet(value):
    assert not frames_in(sdk3_packet(1, [[0, 1, 0, 0], [0, value, 0, 0]]))


def test_the_magic_word_inside_a_packet_is_data():
    content = packet(1, 1, [(1, struct.pack("<4f", 1, 2, 3, 4)), (2, MAGIC * 8)])
    assert [frame.values.tolist() for frame in frames_in(content)] == [[[1, 2, 3, 4, 0, 0]]]


def test_a_false_header_does_not_hold_up_the_frames_after_it():
    def port():
        yield MAGIC + struct.pack("<2I", 0x01020304, 2**19) + bytes(24) + sdk3_packet(1, [[1, 2, 3, 4]])
        raise AssertionError("it waited for more")

    assert next(parse(port())).number == 1


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([5, 6, 9, 10], [5, 6, -2, 9, 10]),
        ([5, 6, 9], [5, 6, -2, 9]),
        ([50, 51, 1, 2], [50, 51, -1, 53, 54]),  # a restart
        ([5, 6, 263, 8], [5, 6, 7, 8]),  # a flipped bit
        ([2**32 - 1, 0], [2**32 - 1, 2**32]),
    ],
)
def test_lost_frames_are_told_from_the_sensors_numbers(numbers, expected):
    items = list(parse((sdk3_packet(number, []) for number in numbers), configuration_of(CFG, "radar.cfg")))
    assert [-item.frames if isinstance(item, Lost) else item.number for item in items] == expected
    assert items[-1].time_s == pytest.approx((expected[-1] - expected[0]) / 10)


def test_a_saved_capture_keeps_empty_frames_and_marks_lost_ones(tmp_path):
    clouds = random_clouds(30)
    (tmp_path / "1.dat").write_bytes(
        b"\x07\x08 noise" + capture(clouds[:10]) + capture(clouds[12:], first=13)
    )
    recording = open_recording(tmp_path / "1.dat")
    assert (len(recording), recording.lost_frames) == (30, 2) and np.isnan(recording[10:12]).all()
    for place in {*range(30)} - {10, 11}:
        frame = recording[place]
        assert np.array_equal(frame[frame[:, 0] == 1, 1:], clouds[place])
    picked = open_recording(tmp_path / "1.dat", Reading(columns=("snr", "x")))[0]
    assert np.array_equal(picked[: len(clouds[0]), 1:], clouds[0][:, [4, 0]])


def test_a_long_capture_is_never_held(tmp_path):
    cloud = np.ones((500, 6))
    (tmp_path / "1.dat").write_bytes(capture([cloud] * 2000))
    tracemalloc.start()
    points = sum(piece[..., 0].sum() for piece in open_recording(tmp_path / "1.dat").pieces())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert points == 500 * 2000 and peak_bytes < (tmp_path / "1.dat").stat().st_size / 2


def test_a_capture_without_a_whole_packet_is_refused(tmp_path):
    (tmp_path / "1.dat").write_bytes(sdk3_packet(1, np.ones((9, 6)))[:-40])
    with pytest.raises(InputError, match=r"1\.dat: holds no whole packet"):
        open_recording(tmp_path / "1.dat")


def test_a_capture_of_another_configuration_or_rate_is_refused(tmp_path):
    (tmp_path / "1.dat").write_bytes(capture(random_clouds(3)))
    (tmp_path / "radar.cfg").write_text(CFG.replace("clutterRemoval -1 1", "clutterRemoval -1 0"))
    with pytest.raises(InputError, match="clutterRemoval is -1 0, not -1 1"):
        open_recording(tmp_path / "1.dat", Reading(sensor=configuration_of(CFG, "trained.cfg")))
    with pytest.raises(InputError, match="set to 10 frames a second, but 30 are expected"):
        open_recording(tmp_path / "1.dat", Reading(sample_rate_hz=30))
