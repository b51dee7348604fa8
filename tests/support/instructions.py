"""Which instructions a file holds, by tools that know nothing of our tables: iced-x86 and llvm-objdump."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import iced_x86
from board_rig import missing

_ICED_FEATURES = {code: name for name, code in vars(iced_x86.CpuidFeature).items() if name.isupper()}
_ICED_MNEMONICS = {code: name.lower() for name, code in vars(iced_x86.Mnemonic).items() if name.isupper()}
# Part of every x86-64 CPU. The check of the CPU runs xgetbv only once cpuid has allowed it.
_ANY_X86_64 = {
    *("intel8086", "intel186", "intel286", "intel386", "intel486", "x64", "cmov", "cpuid", "cx8", "fpu"),
    *("fpu287", "fpu387", "multibytenop", "cetibt", "pause", "sse", "sse2", "xsave"),
}
_LINUX_NAMES = {"sse3": "pni", "lzcnt": "abm", "bmi": "bmi1"}
_LLVM_FEATURES = {"asimd": "+neon", "neon": "+neon", "asimddp": "+dotprod", "asimdhp": "+fullfp16"}
_PLAINEST = {
    "aarch64": ["--mcpu=generic"],
    # An object's own attributes would switch on the Cortex-A9's extensions.
    "armv7": ["--mcpu=cortex-a8", "--mattr=-fp16,-mp,-vfp4,-hwdiv,-hwdiv-arm"],
}


def feature_key(name):
    """One spelling for Linux's, iced's and clang's names of an x86 feature."""
    plain = name.lower().replace("_", "")
    return _LINUX_NAMES.get(plain, plain)


def x86_instructions(file):
    """Each mnemonic in a linked file, with a feature that it takes there."""
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text")
        subprocess.run([_tool("objcopy"), "-O", "binary", "-j", ".text", file, text], check=True)
        decoder = iced_x86.Decoder(64, text.read_bytes())
    return {
        (_ICED_MNEMONICS[instruction.mnemonic], feature_key(_ICED_FEATURES[feature]))
        for instruction in decoder
        for feature in instruction.cpuid_features()
    }


def beyond(file, arch, features):
    """The instructions that a CPU with only these features lacks."""
    if arch == "x86_64":
        allowed = _ANY_X86_64 | set(map(feature_key, features))
        # Without BMI1, tzcnt's bytes run as bsf. LLVM writes them only where the two agree.
        return sorted(
            pair for pair in x86_instructions(file) if pair[1] not in allowed and pair[0] != "tzcnt"
        )
    switches = [f"--mattr={_LLVM_FEATURES[feature]}" for feature in features]
    listing = subprocess.check_output(
        [_tool("llvm-objdump"), "-d", *_PLAINEST[arch], *switches, file], text=True
    )
    assert re.search(r"\t(ret|bx)\b", listing)
    return [line for line in listing.splitlines() if "<unknown>" in line]


def _tool(name):
    return shutil.which(name) or missing(f"needs {name}, from Debian's binutils or llvm")
