import json

import pytest
from command_line import radaredge, refusal

from radaredge.api.exporting import board_target
from radaredge.boards.profile import load_profile
from radaredge.edge import InputError

NAMES = [
    "host",
    "jetson-nano",
    "jetson-orin-nano",
    "jetson-xavier-nx",
    "pi-armhf",
    "pi-zero2",
    "pi3",
    "pi4",
    "pi5",
    "x86-64",
]


def test_boards_lists_every_profile():
    assert [profile["name"] for profile in json.loads(radaredge("boards", "--json").stdout)] == NAMES
    assert "Cortex-A76" in radaredge("boards").stdout


def test_only_boards_with_a_dot_product_get_it():
    using = [name for name in NAMES[1:] if "asimddp" in board_target(name).needs]
    assert using == ["jetson-orin-nano", "pi5"]


def test_users_bring_their_own(tmp_path):
    path = tmp_path / "rock5.toml"
    path.write_text('arch = "aarch64"\nfeatures = ["asimd", "asimddp"]\nglibc = "2.31"')
    target = board_target(str(path))
    assert (target.name, target.glibc, target.isa.group) == ("rock5", "2.31", 4)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a", "arch = ", "not TOML"),
        ("a", 'arch = "riscv64"', "arch must be one of"),
        ("a", 'arch = "armv7"', "must include neon"),
        ("a", 'arch = "armv7"\nfeatures = "neon"', "list of strings"),
        ("a", 'arch = "armv7"\nfeatures = ["neon"]\nglibc = 2.31', "must be a string"),
        ("a", 'arch = "armv7"\nfeatures = ["neon"]\nglibc = "2.4"', "2.17"),
        ("a", "cpu = 1", "unknown key 'cpu'"),
        ("host", 'arch = "armv7"\nfeatures = ["neon"]', "file's name"),
        ("$(my board)", 'arch = "armv7"\nfeatures = ["neon"]', "file's name"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, name, text, cause):
    (tmp_path / f"{name}.toml").write_text(text)
    with pytest.raises(InputError, match=f"toml: .*{cause}"):
        load_profile(str(tmp_path / f"{name}.toml"))


def test_an_unknown_board_lists_the_others(tiny_run_folder, tmp_path):
    assert "pi4, pi5" in refusal(
        radaredge("export", tiny_run_folder, "--out", tmp_path / "b", "--board", "pi6")
    )
    assert not list(tmp_path.iterdir())
