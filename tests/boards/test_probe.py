import json
import sys

import pytest
from command_line import radaredge

from radaredge.boards.probe import build_obstacle, parse_facts, without_radaredge
from radaredge.edge.manifest import Build

A53, A76 = "fp asimd crc32", "fp asimd fphp asimdhp asimddp"
PI5_BUILD = Build("a.so", "aarch64", ("asimd", "asimddp"), "2.27", "cortex-a76")


def machine(model, features, kernel="aarch64", bits=64, compatible="", libc="glibc 2.36"):
    facts = {"home": "/home/pi", "kernel_arch": kernel, "bits": bits, "cores": 4, "libc": libc}
    facts |= {
        "tree_model": model,
        "tree_compatible": compatible,
        "Features\t": features,
        "Hardware\t": "BCM2835",
    }
    return parse_facts("".join(f"{key}: {value}\n" for key, value in facts.items()))


@pytest.mark.parametrize(
    ("found", "profile"),
    [
        (machine("Raspberry Pi Zero 2 Rev 1.0", A53), "pi-zero2"),
        (machine("Raspberry Pi Zero 2 W Rev 1.0", "vfp neon vfpv4", "armv7l", 32), "pi-armhf"),
        (machine("Raspberry Pi 3 Model B Plus Rev 1.3", A53), "pi3"),
        (machine("Raspberry Pi 4 Model B Rev 1.1", A53), "pi4"),
        (machine("Raspberry Pi 4 Model B Rev 1.1", A53, bits=32), "pi-armhf"),
        (machine("Raspberry Pi 5 Model B Rev 1.0", A76), "pi5"),
        (machine("NVIDIA Jetson Nano Developer Kit", A53), "jetson-nano"),
        (machine("A carrier board", A53 + " asimdhp", compatible="nvidia,p3668-0000"), "jetson-xavier-nx"),
        (machine("NVIDIA Orin Nano Developer Kit", A76), "jetson-orin-nano"),
        (machine("Raspberry Pi Zero W Rev 1.1", "vfp", "armv6l", 32), None),
        (machine("Radxa ROCK 5B", A76), None),
    ],
)
def test_boards_are_identified(found, profile):
    assert found.profile == profile


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (machine("Raspberry Pi 4", A53), "lacks asimddp; export with board='pi4'"),
        (machine("Raspberry Pi 5", A76, bits=32), "aarch64, not armv7; export with board='pi-armhf'"),
        (machine("Raspberry Pi 5", A76, libc="glibc 2.9"), "needs glibc 2.27, and this system has 2.9"),
        (machine("Raspberry Pi 5", A76, libc=""), "has none"),
        (machine("Raspberry Pi Zero W", "vfp", "armv6l", 32), "armv7 with neon"),
    ],
)
def test_code_that_cannot_run_has_a_reason(found, reason):
    assert reason in build_obstacle(found, "pi5", PI5_BUILD)


def test_an_unknown_board_runs_code_that_fits_its_cpu():
    assert build_obstacle(machine("Radxa ROCK 5B", A76, libc="glibc 2.27"), "pi5", PI5_BUILD) is None


def test_advice_for_a_board_without_radaredge_fits_its_system():
    advice = without_radaredge(machine("Raspberry Pi 4", A53, bits=32), "python3", "3.11")
    assert "install radaredge's [tflite-armhf] extra" in advice["tflite"]
    assert "needs a 64-bit system" in advice["onnx"]


def test_doctor_here(tiny_bundle):
    report = json.loads(radaredge("doctor", tiny_bundle, "--json").stdout)
    assert len(report["variants"]) >= 6 and report["variants"]["tflite-int8"]["runs"]
    assert "no TensorrtExecutionProvider" in report["providers"]["tensorrt"]["why_not"]


def test_doctor_says_why_a_bare_board_runs_only_compiled_code(board):
    board.program("python3", '[ "$1" = --version ] && echo Python 3.6.9')
    text = board.command("doctor").stdout
    assert "native-int8 runs" in text and "--board x86-64" in text
    assert "onnx-fp32 does not run: python3 has no working radaredge" in text
    assert "[onnx] extra needs Python 3.10 to 3.14, not 3.6" in text
    assert board.report("doctor", "--python", sys.executable)["variants"]["onnx-fp32"]["runs"]
