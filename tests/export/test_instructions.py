"""Native code holds no instruction beyond its `needs`, and the library checks every one of those."""

import re
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import halide as hl
import numpy as np
import pytest
from board_rig import qemu
from formats import TARGETS, write
from hypothesis import Phase, given, settings
from instructions import beyond, feature_key, x86_instructions
from random_graphs import networks
from tiny_runs import conv, tiny_forest_run, tiny_run

from radaredge.edge.manifest import RUNNER
from radaredge.export.native.codegen.cpu_check import cpu_check
from radaredge.export.native.library import compile_library
from radaredge.export.native.target import Target
from radaredge.export.native.templates import HEADER
from radaredge.export.native.toolchain import cc
from radaredge.export.reference import references
from radaredge.export.variants import write_variant
from radaredge.graph.builder import Builder
from radaredge.graph.passes.int8 import apply_plan
from radaredge.quantize.calibration import calibrate

X86 = [target for target in TARGETS if target.arch == "x86_64"]
HALF = [
    Target(f"{target.name}-half", target.arch, target.features | {"asimdhp"}, half=True)
    for target in TARGETS
    if target.arch == "aarch64"
]
HASWELL = "sse2 pni ssse3 sse4_1 sse4_2 popcnt movbe avx f16c fma abm bmi1 bmi2 avx2"
SKYLAKE = f"{HASWELL} avx512f avx512cd avx512bw avx512dq avx512vl"
ALDER_LAKE, CASCADE_LAKE = f"{HASWELL} avx_vnni", f"{SKYLAKE} avx512_vnni"
ICE_LAKE = f"{CASCADE_LAKE} avx512ifma avx512vbmi avx512_vbmi2 avx512_bitalg avx512_vpopcntdq gfni"
ZEN_4 = f"{ICE_LAKE} avx512_bf16 sse4a"
SAPPHIRE_RAPIDS = f"{ICE_LAKE} avx512_bf16 avx512_fp16 avx_vnni"
# Features that LLVM uses only where the source asks for them by name: ciphers, caches, the system's state.
ONLY_ON_REQUEST = re.compile(
    r"adx|v?aes|amx.*|cl(demote|flushopt|wb|zero)|crc32|enqcmd|fsgsbase|invpcid|lahfsahf|movdir.*|mwaitx|"
    r"pclmul|vpclmulqdq|pconfig|pku|prfchw|ptwrite|rd(pid|pru|rnd|seed)|serialize|sha|shstk|tsxldtrk|uintr|"
    r"waitpkg|wbnoinvd|xsave.*"
)


def each(targets):
    return pytest.mark.parametrize("target", targets, ids=lambda target: target.name)


def isa_for(name, features):
    return Target(name, "x86_64", frozenset(features.split())).isa


def rounded(graph, samples):
    return apply_plan(graph, calibrate(graph, samples))


def narrow_int8_network():
    """Two channels: their bytes are shuffled with insertq, where LLVM is allowed to."""
    random, builder = np.random.default_rng(0), Builder("samples", (1, 2, 5, 12))
    x = conv(builder, conv(builder, "samples", random, 3, relu=True), random, 5, (1, 1))
    samples = random.normal(size=(4, 2, 5, 12)).astype(np.float32)
    return rounded(builder.finish(builder.reshape(x, (1, 300))), samples)


def clang_features(cpu):
    options = ["-target", "x86_64-linux-gnu", f"-mcpu={cpu.replace('-', '_')}", "-dM", "-E", "-xc", "-"]
    macros = subprocess.check_output([sys.executable, "-m", "ziglang", "cc", *options], input="", text=True)
    return set(map(feature_key, re.findall(r"#define __([A-Z0-9_]+)__ 1\n", macros)))


@each(X86)
def test_needs_lists_all_that_llvm_may_use(target, tmp_path):
    """This holds for every model, where a disassembly shows only those that were tried."""
    function, x = hl.Func(), hl.Var()
    function[x] = x
    output = {hl.OutputFileType.llvm_assembly: str(tmp_path / "f.ll")}
    function.compile_to(output, [], "f", hl.Target(f"{target.isa.halide}-no_runtime"))
    flags = dict(re.findall(r'"halide_(mcpu_target|mattrs)", !"(.*?)"', (tmp_path / "f.ll").read_text()))
    added = {feature_key(name.replace("-", "")) for name in re.findall(r"\+([\w-]+)", flags["mattrs"])}
    if retargeted := target.isa.vnni_cpu:
        added |= clang_features(retargeted[0]) | {feature_key(retargeted[1].lstrip("+"))}
    allowed = (clang_features(flags["mcpu_target"]) | added) - clang_features("x86-64") - {"prefernogather"}
    in_use = {feature for feature in allowed if not ONLY_ON_REQUEST.fullmatch(feature)}
    assert in_use == set(map(feature_key, target.isa.needs))


@each(X86)
def test_the_library_asks_cpuid_for_each_need(target):
    header = (files("ziglang") / "lib/include/cpuid.h").read_text()
    expected = {}
    wanted = {*map(feature_key, target.isa.needs), *["osxsave"] * ("avx" in target.isa.needs)}
    section = r"Features in %(\w+) for leaf (\w+)(?: sub-leaf (\d))? \*/\n((?:#define.*\n)+)"
    for register, leaf, subleaf, lines in re.findall(section, header):
        for name, bit in re.findall(r"bit_(\w+) +(0x\w+)", lines):
            if feature_key(name) in wanted:
                place = (int(leaf, 0), int(subleaf or 0), register)
                expected[place] = expected.get(place, 0) | int(bit, 0)
    assert cpu_check(target.isa)["cpuid"] == sorted((*place, mask) for place, mask in expected.items())


@pytest.mark.parametrize(
    "flags",
    [ZEN_4, SAPPHIRE_RAPIDS, CASCADE_LAKE, ALDER_LAKE],
    ids=["Zen 4", "Sapphire Rapids", "Cascade Lake", "Alder Lake"],
)
def test_a_cpu_with_vpdpbusd_gets_it_and_nothing_that_it_lacks(flags, tmp_path):
    target = Target("host", "x86_64", frozenset(flags.split()))
    library = write("native", narrow_int8_network(), tmp_path, target)
    assert beyond(library, "x86_64", target.features) == []
    assert "vpdpbusd" in dict(x86_instructions(library))


@pytest.mark.parametrize("channels", [24, 64])
def test_wide_residual_layers_compile_without_avx_512(channels, tmp_path):
    random, builder = np.random.default_rng(0), Builder("samples", (1, channels, 3, 2))
    x = conv(builder, "samples", random, channels, (1, 1), relu=True)
    x = builder.add("Add", conv(builder, x, random, channels, (3, 3), groups=channels), x)
    x = builder.add("Add", conv(builder, x, random, channels, (1, 1)), x)
    samples = random.normal(size=(4, channels, 3, 2)).astype(np.float32)
    graph = rounded(builder.finish(builder.reshape(x, (1, channels * 6))), samples)
    target = Target("host", "x86_64", frozenset(ALDER_LAKE.split()))
    assert beyond(write("native", graph, tmp_path, target), "x86_64", target.features) == []


def test_a_profile_need_not_name_what_comes_with_a_feature():
    assert isa_for("mine", "sse4_1").lanes == 4
    assert isa_for("mine", "sse4_1 avx2 f16c fma") == isa_for("host", HASWELL)
    assert isa_for("mine", "avx2 f16c fma").lanes == 8
    assert isa_for("host", HASWELL.replace("bmi2", "")).lanes == 4
    assert isa_for("host", ICE_LAKE) == isa_for("host", CASCADE_LAKE) != isa_for("host", SKYLAKE)


def test_32_bit_code_does_not_count_on_float16():
    assert Target("mine", "armv7", frozenset({"neon", "asimdhp"}), half=True).isa.needs == ("neon",)


@pytest.mark.slow
@each([*TARGETS, *HALF, replace(X86[1], name="x86-half", half=True)])
def test_varied_kernels_stay_within_their_needs(target, tmp_path):
    def check(graph):
        library, archive = tmp_path / "model.so", tmp_path / "model.a"
        archive.unlink(missing_ok=True)
        classes = ["x"] * int(np.prod(graph.shapes[graph.scores]))
        compile_library(graph, target, classes, library, archive=archive)
        # Only an archive still tells 32-bit ARM's instructions from the constants between them.
        assert beyond(archive if target.arch == "armv7" else library, target.arch, target.isa.needs) == []

    @settings(max_examples=4, phases=[Phase.generate])
    @given(networks(most_layers=4))
    def check_random(network):
        check(network[0])
        if not target.half:
            check(rounded(*network))

    check_random()
    run = tiny_run()
    check(run.graph)
    if not target.half:
        check(apply_plan(run.graph, run.plan))
        check(narrow_int8_network())
        forest = references(tiny_forest_run())["fp32"].graph
        check(forest)
        file, _ = write_variant("treelite", forest, tmp_path, [target], "abc")
        file = (tmp_path / file).with_suffix(".a" if target.arch == "armv7" else ".so")
        assert beyond(file, target.arch, target.isa.needs) == []


@pytest.mark.slow
def test_the_arm_disassembler_sees_an_extension(tmp_path):
    run, target = tiny_run(), HALF[0]
    assert beyond(write("native", run.graph, tmp_path, target), "aarch64", ["asimd", "asimddp"])
    int8 = apply_plan(run.graph, run.plan)
    assert beyond(write("native", int8, tmp_path, replace(target, half=False)), "aarch64", ["asimd"])


def test_the_runner_needs_no_feature(tiny_bundle):
    assert beyond(tiny_bundle / RUNNER, "x86_64", []) == []


@pytest.mark.slow
def test_a_cpu_that_lacks_any_one_need_is_refused(tmp_path):
    (target,) = (target for target in X86 if target.isa == isa_for("host", HASWELL))
    library = write("native", narrow_int8_network(), tmp_path, target)
    main = '#include "radaredge.h"\nint main(void) { return radaredge_run(0, 0, 0, 0, 0, 0) != 0; }\n'
    (tmp_path / "main.c").write_text(main)
    cc(target, tmp_path, "-I", HEADER.parent, "main.c", library, "-o", "main")

    def status(cpu):
        return subprocess.run([*qemu("x86_64", cpu), tmp_path / "main"], capture_output=True).returncode

    assert status("Haswell") == 0
    for feature in ("avx2", "fma", "f16c", "abm", "bmi2", "movbe", "popcnt"):
        assert status(f"Haswell,-{feature}") == 1, feature
