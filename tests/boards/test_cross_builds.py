import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from board_rig import qemu, spoil_scores
from command_line import radaredge
from tiny_runs import chips, tiny_run

from radaredge.api.exporting import board_target
from radaredge.boards.emulation import board_builds, verify_if_possible
from radaredge.boards.profile import built_in_profiles, load_profile
from radaredge.edge import CheckError, load, vectors
from radaredge.edge.manifest import RUNNER, read_manifest
from radaredge.export.bundle import write_bundle
from radaredge.export.native.toolchain import cc

pytestmark = pytest.mark.slow
BOARDS = [profile.name for profile in built_in_profiles() if profile.name != "host"]


def emulator_of(board):
    return qemu(load_profile(board).arch, load_profile(board).qemu_cpu)


@pytest.mark.parametrize("model", ["network", "trees"])
@pytest.mark.parametrize("board", BOARDS)
def test_every_board_passes_under_qemu_and_needs_only_an_old_glibc(exported, model, board):
    emulator_of(board)
    bundle = exported(model, board)
    manifest = read_manifest(bundle)
    builds = board_builds(manifest)
    assert len(builds) >= 2 and all("qemu" in manifest.variants[name].verified for name in builds)
    assert load(bundle, "native-fp32").passes_self_test()
    for file in (RUNNER, *(build.file for build in builds.values())):
        facts = subprocess.check_output(["readelf", "-W", "-d", "-V", "-l", bundle / file], text=True)
        assert all(int(minor) <= 27 for minor in re.findall(r"GLIBC_2\.(\d+)", facts))
        assert all(
            re.match(r"lib(c|m|dl|pthread)\.|ld-", name) for name in re.findall(r"NEEDED.*\[(.*)\]", facts)
        )
        if board != "x86-64":  # a Pi 5 has pages of 16 KB
            assert all(int(size, 16) >= 0x4000 for size in re.findall(r"LOAD .* (0x\w+)\n", facts))


def test_only_the_pi_5_gets_dot_products(exported):
    def dot_products(board):
        words = np.fromfile(exported("network", board) / f"lib/{board}/libradaredge-native-int8.so", "<u4")
        return ((words & 0xFFE0FC00 == 0x4E809400) | (words & 0xFFC0F400 == 0x4F80E000)).sum()  # SDOT

    assert dot_products("pi5") > 0 and dot_products("pi4") == 0


@pytest.mark.parametrize(
    ("board", "arch", "cpu", "feature"),
    [
        ("pi5", "aarch64", "cortex-a72", "asimddp"),
        ("pi-armhf", "armv7", "max,neon=off", "neon"),
        ("x86-64", "x86_64", "core2duo", "sse4_1"),
    ],
)
def test_the_wrong_cpu_gets_a_message(exported, board, arch, cpu, feature):
    command = [*qemu(arch, cpu), exported("network", board) / RUNNER]
    for action in ("self-test", "classify", "bench"):
        result = subprocess.run([*command, action], input="", capture_output=True, text=True)
        assert result.returncode == 1 and re.search(
            f"needs a CPU with .*{feature}", result.stdout + result.stderr
        )


@pytest.mark.parametrize("model", ["network", "trees"])
def test_32_bit_code_runs_on_the_plainest_armv7(exported, model):
    command = [*qemu("armv7", "cortex-a8"), exported(model, "pi-armhf") / RUNNER, "self-test"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_32_bit_code_that_checks_the_cpu_is_for_armv6(exported):
    facts = subprocess.check_output(["readelf", "-A", exported("network", "pi-armhf") / RUNNER], text=True)
    assert "Tag_CPU_arch: v6" in facts


@pytest.mark.parametrize("board", ["pi5", "pi-armhf"])
def test_the_example_links_with_a_boards_static_library(exported, board, tmp_path):
    bundle = exported("network", board)
    sources = [bundle / "lib/example.c", bundle / f"lib/{board}/libradaredge-native-fp32.a"]
    cc(board_target(board), tmp_path, *sources, "-o", "example")
    lines = subprocess.check_output([*emulator_of(board), tmp_path / "example", bundle / vectors.SAMPLES])
    expected = vectors.read_scores(bundle, read_manifest(bundle), "native-fp32")[0]
    np.testing.assert_allclose([float(line.split()[0]) for line in lines.splitlines()], expected, atol=1e-4)


def test_qemu_checks_and_never_times(exported, tmp_path):
    emulator_of("pi4")
    bundle = shutil.copytree(exported("network", "pi4"), tmp_path / "bundle")
    report = json.loads(radaredge("bench", bundle, "--on", "qemu", "--json").stdout)
    assert report.keys() == {"emulated_cpu", "passed", "failed", "skipped"}
    assert set(report["passed"]) == {"native-fp32", "native-int8"} and not (bundle / "measurements").exists()

    result = radaredge("bench", spoil_scores(bundle, "int8"), "--on", "qemu")
    assert result.returncode == 1 and "native-int8 failed" in result.stderr and " us" not in result.stdout
    with pytest.raises(CheckError, match="wrong under qemu"):
        verify_if_possible(bundle, read_manifest(bundle))


def test_without_qemu_nothing_is_claimed(exported, monkeypatch):
    bundle = exported("network", "pi4")
    monkeypatch.setenv("PATH", "")
    assert verify_if_possible(bundle, read_manifest(bundle)) == []


def test_a_pi_bundle_is_not_deployed_to_a_pc(exported, board):
    result = board.command("deploy", exported("network", "pi5"))
    assert result.returncode == 1 and "architecture is aarch64, not x86_64" in result.stderr


@pytest.mark.parametrize("board", ["pi4", "pi5", "pi-armhf"])
def test_the_workstation_gives_the_int8_answers_of_the_board(exported, board):
    bundle, batch = exported("network", board), chips(200, seed=7)[0]
    command = [*emulator_of(board), bundle / RUNNER, "classify", "--variant", "native-int8"]
    lines = subprocess.run(command, input=batch.tobytes(), capture_output=True, check=True).stdout
    on_board = [json.loads(line)["scores"] for line in lines.splitlines()]
    # One step of a logit is far more than this.
    np.testing.assert_allclose(load(bundle, "native-int8").scores(batch), on_board, rtol=1e-5)


def test_qemu_runs_the_validation_rows_too(tmp_path):
    emulator_of("pi4")
    run, emulated = tiny_run(), []

    def emulate(bundle, manifest, folder):
        emulated.append((folder / vectors.SAMPLES).read_bytes())
        assert verify_if_possible(bundle, manifest, folder) == ["native-int8"]
        outputs = np.fromfile(folder / vectors.INT8_OUTPUTS, np.int8)
        outputs[-1] ^= 1
        outputs.tofile(folder / vectors.INT8_OUTPUTS)
        return verify_if_possible(bundle, manifest, folder)

    target = board_target("pi4")
    with pytest.raises(CheckError, match="native-int8: 1 of"):
        write_bundle(run, tmp_path / "b", lambda _: ({}, True), target, emulate=emulate, only=["native-int8"])
    assert all(row.tobytes() in emulated[0] for row in run.samples.validation)
