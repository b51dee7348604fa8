"""Scripts stand in for systemctl and loginctl. The real systemd only parses the unit."""

import os
import shutil
import subprocess
from pathlib import PurePosixPath

import pytest
from board_rig import missing

from radaredge.boards.service import Source, unit_text


@pytest.fixture
def systemd_board(board):
    os.mkfifo(board.home / "frames")
    board.fake_systemd()
    return board


@pytest.mark.slow
def test_the_service_is_installed_and_follows_each_switch(systemd_board, tiny_bundle):
    board = systemd_board
    report = board.report("deploy", tiny_bundle, "--service", "frames", "--frame-type", "uint8")
    assert report["service"] == {"unit": "radaredge.service", "running": True, "starts_at_boot": True}
    unit = (board.home / ".config/systemd/user/radaredge.service").read_text()
    assert (
        f'"{board.root}/current/bin/radaredge-run" "classify" "--type" "uint8" "{board.home}/frames"' in unit
    )
    board.report("deploy", tiny_bundle)
    board.report("rollback")
    board.report("status")
    assert (board.home / "calls").read_text().count("--user restart radaredge.service") == 3
    (board.home / "linger").unlink()
    assert "will not start at boot" in board.command("status").stderr
    (board.home / "state").write_text("ActiveState=activating\n")
    assert "is not running" in board.command("status").stderr


def test_nothing_is_deployed_if_the_service_could_not_work(systemd_board, tiny_bundle):
    board = systemd_board
    assert "not a device or a named pipe" in board.command("deploy", tiny_bundle, "--service", "state").stderr
    board.program("loginctl", "echo Linger=no")
    assert "sudo loginctl enable-linger" in board.command("deploy", tiny_bundle, "--service", "frames").stderr
    (board.home / ".config/systemd/user").mkdir(parents=True)
    (board.home / ".config/systemd/user/radaredge.service").write_text("[Unit]\n")
    assert "did not write it" in board.command("deploy", tiny_bundle, "--service", "frames").stderr
    assert not board.root.exists()


def test_systemd_reads_odd_paths_as_they_are(tmp_path):
    if not shutil.which("systemd-analyze"):
        missing("needs systemd")
    (tmp_path / "odd.service").write_text(unit_text(PurePosixPath("/a b'%h"), Source('/c"\\ ;\nUser=x')))
    result = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "odd.service"],
        env={**os.environ, "SYSTEMD_LOG_LEVEL": "debug"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    (line,) = (line for line in result.stdout.splitlines() if "Command Line:" in line)
    # systemd prints the words with shell quoting, and halves each $$ only when it starts the program.
    assert line.endswith(
        r""""exec \"\$\$0\" \"\$\$@\"" "/a b'%h/current/bin/radaredge-run" """
        r'''classify --type float32 "/c\"\\ ;\nUser=x"'''
    )
