import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from board_rig import missing
from PIL import Image
from tiny_runs import chips, tiny_run

from radaredge import api
from radaredge.api.int8_planning import plan_within
from radaredge.edge import InputError
from radaredge.evaluate.report_figures import sample
from radaredge.evaluate.wording import names_by_reason
from radaredge.graph.model import Scale
from radaredge.graph.run import save_run

CLASSES = ("<script>document.write('<b id=injected>')</script>", '"><b id=injected>', "$\\frac{$ 坦克")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A bundle with markup for class names, whose coarse logits change some labels, and its report."""
    folder, run = tmp_path_factory.mktemp("report"), tiny_run(CLASSES)
    plan = plan_within(run, 0.3)
    save_run(
        replace(run, plan=replace(plan, scales={**plan.scales, "classifier": Scale(9.0)})), folder / "run"
    )
    api.export(folder / "run", folder / "bundle")
    x, y = chips(60, seed=8)
    np.savez(folder / "data.npz", x=x, y=np.array(CLASSES)[y])
    api.report(folder / "bundle", folder / "data.npz")
    return folder


def test_the_page_stands_alone_and_has_every_part(folder):
    page = (folder / "bundle.html").read_text()
    assert re.search(
        r'id="verdict">Ship native-fp32: 100.00 % accuracy on 60 test samples, [\d.]+ µs .* MB', page
    )
    assert all(source.startswith("data:image/") for source in re.findall(r'(?:src|href)="([^"]*)', page))
    for part in (
        "against latency",
        "Latency percentiles",
        "Time for each layer",
        "ROC",
        "Error of each layer",
        "data.npz[",
        "depthwise",
        "over budget",
    ):
        assert part in page


def test_a_later_report_needs_no_data_and_the_bundle_keeps_no_file_names(folder):
    later = api.report(folder / "bundle", out=folder / "later.html")
    assert "60 test samples" in later.verdict
    assert "<figure>" not in later.file.read_text()
    assert not any(
        b"data.npz" in path.read_bytes() for path in (folder / "bundle").rglob("*") if path.is_file()
    )


def test_a_small_test_set_is_inconclusive(bundle_copy, tmp_path):
    x, y = chips(60, seed=8)
    np.savez(tmp_path / "data.npz", x=x, y=np.array(["car", "tank", "truck"])[y])
    report = api.report(bundle_copy, tmp_path / "data.npz")
    assert report.findings.result("native-int8")["verdict"] == "inconclusive"
    assert "inconclusive" in report.file.read_text()


def test_it_replaces_no_other_file(folder):
    (folder / "mine.html").write_text("<html>")
    for out, cause in (
        (folder / "mine.html", "not a radaredge report"),
        (folder / "bundle" / "a.html", "inside the bundle"),
    ):
        with pytest.raises(InputError, match=cause):
            api.report(folder / "bundle", out=out)


@pytest.mark.slow
def test_a_browser_shows_class_names_as_text(folder, tmp_path):
    if not shutil.which("chromium"):
        missing("needs chromium")
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking"
    quiet += " disable-component-update disable-sync"
    browser = [
        "chromium",
        "--headless",
        *(f"--{flag}" for flag in quiet.split()),
        f"--user-data-dir={tmp_path}",
    ]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    address = (folder / "bundle.html").as_uri()
    dom = subprocess.run(
        [*browser, "--dump-dom", address], capture_output=True, text=True, check=True, timeout=120
    ).stdout
    assert 'id="injected"' not in dom and "<script" not in dom
    assert all(name in unescape(dom) for name in CLASSES)
    subprocess.run(
        [*browser, "--window-size=1100,2400", f"--screenshot={tmp_path / 'page.png'}", address],
        capture_output=True,
        check=True,
        timeout=120,
    )
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (pixels == (0xE0, 0x82, 0x14)).all(axis=2).sum() > 500  # TFLite's bars have been drawn


def test_a_point_cloud_is_pictured_by_its_points_and_not_by_its_empty_slots():
    frames = np.zeros((4, 8, 3), np.float32)
    frames[:, :2] = [[1, 0.0, 1.0], [1, 0.5, 2.0]]
    other_padding, moved = frames.copy(), frames.copy()
    other_padding[:, 2:, 1:] = 9
    moved[0, 0, 1] = 0.25
    first, second, third = (sample(values, ("x", "y")) for values in (frames, other_padding, moved))
    assert first == second != third


def test_variants_that_are_left_out_for_one_reason_share_a_sentence():
    reasons = {"native-fp32": "no halide", "tflite-int8": "an operator", "native-int8": "no halide"}
    assert names_by_reason(reasons) == {"no halide": "native-fp32, native-int8", "an operator": "tflite-int8"}
