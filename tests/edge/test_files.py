import numpy as np
import pytest
from command_line import radaredge
from PIL import Image
from tiny_runs import CLASSES, chips
from windowed_model import HOP, LENGTH, RANGES, expected_scores, windowed_bundle

from radaredge.edge import InputError, Reading, load
from radaredge.edge.files import predict_files
from recordings import noise


def test_a_folder_is_batched_and_its_strays_are_passed_over(tiny_bundle, tmp_path, monkeypatch):
    model, (samples, labels), calls = load(tiny_bundle), chips(9), []
    for place, chip in enumerate(samples):
        Image.fromarray(chip[0].astype(np.uint8)).save(tmp_path / f"{place}.PNG")
    (tmp_path / "__MACOSX").mkdir()
    for stray in (".DS_Store", "Thumbs.db", "README.md", "manifest.csv", "__MACOSX/0.png"):
        (tmp_path / stray).write_text("not a chip")
    (tmp_path / "loop").symlink_to(tmp_path)
    predict = model.predict
    monkeypatch.setattr(model, "predict", lambda batch: calls.append(len(batch)) or predict(batch))
    found = [(path.name, place, answer.label) for path, place, answer in predict_files(model, [tmp_path])]
    assert found == [(f"{place}.PNG", None, CLASSES[label]) for place, label in enumerate(labels)]
    assert calls == [9]


def test_files_before_a_bad_one_are_answered(tiny_bundle, tmp_path):
    np.save(tmp_path / "a.npy", chips(2)[0])
    Image.fromarray(noise(16, 16, 3, dtype=np.uint8)).save(tmp_path / "colour.png")
    results = predict_files(load(tiny_bundle), [tmp_path])
    assert [next(results)[1], next(results)[1]] == [0, 1]
    with pytest.raises(InputError, match=r"colour\.png: is in colour"):
        next(results)


def test_the_bundle_remembers_its_array_and_windows(tmp_path_factory, tmp_path):
    model = load(windowed_bundle(tmp_path_factory))
    arrays = {name: noise(50, RANGES, dtype=complex, seed=len(name)) for name in ("other", "iq")}
    np.savez(tmp_path / "a.npz", **arrays)
    for name, reading in (("iq", None), ("other", Reading(array="other"))):
        _, starts, answers = zip(*predict_files(model, [tmp_path], reading), strict=True)
        assert starts == tuple(range(0, 50 - LENGTH + 1, HOP))
        expected = expected_scores(arrays[name], starts).max(axis=1)
        np.testing.assert_allclose([answer.confidence for answer in answers], expected, atol=1e-5)


def test_what_a_folder_holds_besides_is_accounted_for(tiny_bundle, tmp_path):
    np.save(tmp_path / "a.npy", chips(1)[0][0])
    (tmp_path / "b.webp").write_bytes(b"RIFF")
    result = radaredge("predict", tiny_bundle, tmp_path)
    assert len(result.stdout.splitlines()) == 1 and "b.webp: of a type that is not read" in result.stderr
