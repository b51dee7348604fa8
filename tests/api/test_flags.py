from pathlib import Path

from radaredge.api.arguments import without_folders
from radaredge.api.flags import flags_of


def test_a_switch_that_is_off_is_kept_unless_that_is_its_default():
    assert flags_of({"reordered": False, "phase": False, "channel": 0, "array": None}) == [
        "--no-reordered",
        "--channel=0",
    ]


def test_a_recorded_configuration_file_has_no_folders():
    assert flags_of(without_folders({"cfg": Path("/home/ann/radar.cfg")})) == ["--cfg=radar.cfg"]
