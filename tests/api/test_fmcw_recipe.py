"""The recipe fmcw from each raw sensor's files to a stream's answers."""

from pathlib import Path

import numpy as np
import pytest
from fake_dca1000 import FakeCard, datagrams, on_ethernet, pcap_header, pcap_record
from infineon_folders import save_infineon
from labelled_data import task_of

from radaredge import api
from radaredge.api.inspecting import inspect_data
from radaredge.api.simulating import simulate
from radaredge.datasets.simulators import fmcw
from radaredge.edge import InputError, load
from radaredge.edge.files import predict_files
from radaredge.edge.streams import Answer, Dropped, stream
from radaredge.evaluate.scoring import score_variants
from radaredge.train.recipe import load_recipe

PACKETS_IN_FRAME = 16384 / 1456


def save_pcap(path, packets):
    path.write_bytes(pcap_header() + b"".join(pcap_record(on_ethernet(packet)) for packet in packets))
    return path


def walk_without_frame_10():
    packets = datagrams(fmcw.record("approach", 0, 10, np.random.default_rng(0))[0].tobytes())
    del packets[round(10.5 * PACKETS_IN_FRAME)]
    return packets


def test_training_takes_no_window_with_a_lost_frame(tmp_path):
    for take in range(8):
        (folder := tmp_path / "ab"[take % 2]).mkdir(exist_ok=True)
        (folder / "radar.cfg").write_text(fmcw.CFG)
        save_pcap(folder / f"{take}.pcap", walk_without_frame_10()[: None if take else -1])
    task = task_of(load_recipe("fmcw", ["length=4", "hop=4"]), tmp_path)
    windows = np.concatenate([task.training.x, task.validation.x])
    assert len(windows) == 8 * 4 - 1
    assert np.isfinite(windows).all()
    assert inspect_data(tmp_path, {})["suggestion"]["fixed"]["recipe"] == "fmcw"


def test_recordings_without_a_whole_window_are_passed_over_and_named(tmp_path):
    (tmp_path / "radar.cfg").write_text(fmcw.CFG)

    def save(take, loses_a_packet):
        words = fmcw.record("approach", 0, 10, np.random.default_rng(take))[0].tobytes()[: 4 * 16384]
        (folder := tmp_path / "ab"[take % 2]).mkdir(exist_ok=True)
        lost = bytes(1456 * loses_a_packet)
        (folder / f"{take}.bin").write_bytes(words[:29120] + lost + words[29120 + len(lost) :])

    for take in range(10):
        save(take, take in (2, 3))
    report = inspect_data(tmp_path, {})
    assert not report["leaks"] + report["passed_over"] + report["unreadable"]
    settings = ["length=4", "epochs=1", "epoch_samples=8", "widths=4", "data.test_share=0"]
    run = api.train("fmcw", tmp_path, settings=settings)
    assert "Skipped 2: lost frames leave it no whole window" in str(run)
    (named,) = (note["examples"] for note in report["notes"] if note["kind"] == "lost_frames")
    assert [Path(example.split(" (")[0]).name for example in named] == ["2.bin", "3.bin"]
    for take in range(0, 10, 2):
        save(take, True)
    with pytest.raises(InputError, match="no whole window"):
        api.train("fmcw", tmp_path, settings=settings)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmcw")
    simulate("fmcw", folder / "data", train=[8, 8, 0, 0, 0, 0], test=[4, 4, 0, 0, 0, 0], snr_db=10)
    settings = ["length=4", "hop=2", "epochs=4", "widths=8,8"]
    api.build("fmcw", folder / "data", folder / "bundle", settings=settings, max_drop=20)
    return folder


@pytest.mark.slow
def test_every_variant_tells_who_comes_from_who_goes(built):
    scored = score_variants(built / "bundle", built / "data")
    assert len(scored.models) == 6
    assert all((scored.answers(variant) == scored.truth).mean() > 0.9 for variant in scored.models)


@pytest.mark.slow
def test_a_pcap_the_card_and_its_recording_give_the_same_answers_around_a_lost_frame(built, tmp_path):
    model, packets = load(built / "bundle", "native-fp32"), walk_without_frame_10()
    pcap = save_pcap(tmp_path / "walk.pcap", packets)
    with FakeCard(packets) as card:
        live = list(stream(model, card.source, idle_s=0.1))
        recorded = api.record(
            card.source, tmp_path / "walk.npy", cfg=built / "data/test/recede/radar.cfg", seconds=0.1
        )
    assert (recorded.frames, recorded.lost_frames) == (19, 1)
    assert list(stream(model, pcap)) == list(stream(model, recorded.path)) == live
    assert [event for event in live if not isinstance(event, Answer)] == [Dropped(10, 1)]
    answers = {event.frame: event.confidence for event in live if isinstance(event, Answer)}
    assert list(answers) == [0, 2, 4, 6, 12, 14, 16]
    for path in (pcap, recorded.path):
        whole = {start: answer.confidence for _, start, answer in predict_files(model, [path])}
        assert whole == pytest.approx(answers, abs=1e-5)


@pytest.mark.slow
def test_the_bundle_refuses_another_sweep(built, tmp_path):
    (tmp_path / "walk.cfg").write_text(fmcw.CFG.replace(" 25 1 32 ", " 50 1 32 "))
    with pytest.raises(InputError, match="profileCfg is"):
        list(stream(load(built / "bundle"), save_pcap(tmp_path / "walk.pcap", walk_without_frame_10())))


@pytest.mark.slow
def test_infineons_folders_go_the_whole_way(tmp_path):
    random = np.random.default_rng(0)
    for take in range(12):
        # The Doppler shift is up or down, in a range bin of its own for each take.
        turns = (-1) ** take * 0.2 * np.arange(10)[:, None] + random.uniform(0.1, 0.4) * np.arange(30)
        frames = 2048 + 300 * np.cos(2 * np.pi * turns) + random.normal(0, 30, (6, 3, 10, 30))
        folder = save_infineon(tmp_path / "data" / ("out", "in")[take % 2] / f"take_{take}", frames)
    api.build(
        "fmcw", tmp_path / "data", tmp_path / "bundle", settings=["view=maps", "epochs=20"], max_drop=50
    )
    model = load(tmp_path / "bundle")
    assert [event.label for event in stream(model, folder)] == ["in"]
    assert [answer.label for *_, answer in predict_files(model, [tmp_path / "data/out"])] == ["out"] * 6
