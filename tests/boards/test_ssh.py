import socket
import subprocess
import sys

import pytest
from board_rig import free_port

from radaredge.boards.shell import open_shell
from radaredge.boards.transports import ssh_transport
from radaredge.edge import InputError

ODD = ["two words", "it's", '"', "$(touch made)", "`touch made`", "-n", "a\nb\n", "\\", "*", "é;"]


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "a b", "a'b", 'a"b', "$(id)", "a;b", "a\n", ""])
def test_a_name_that_a_shell_could_act_on_never_reaches_ssh(name):
    for address in (f"ssh://{name}", f"ssh://{name}@board"):
        with pytest.raises(InputError, match="is not ssh://"):
            ssh_transport(address)


def test_addresses():
    command = ssh_transport("ssh://pi@[::1]:2222").shell_command()
    assert command[2:6] == ["-l", "pi", "-p", "2222"] and command[-3:-1] == ["--", "::1"]
    assert ssh_transport("ssh://Radar-1.local").host == "Radar-1.local"


def test_arguments_stay_text_and_a_chatty_login_does_no_harm(board):
    (board.home / ".bashrc").write_text("printf 'Welcome'")
    with open_shell(ssh_transport("ssh://board", board.config)) as shell:
        assert [shell.run("printf", "%s", text) for text in ODD] == ODD
        assert shell.attempt("sh", "-c", "echo out; echo bad >&2; exit 3") == (3, "out\n", "bad")


def test_an_unknown_host_key_is_refused(board):
    board.config.with_name("known_hosts").write_text("")
    result = board.command("status")
    assert result.returncode == 1 and "Host key verification failed" in result.stderr


def test_a_jump_host_works(board):
    board.config.write_text(f"Host inner\nProxyJump board\nHost *\n{board.config.read_text()}")
    assert board.command("doctor", address="ssh://inner").returncode == 0
    assert board.config.with_name("sshd.log").read_text().count("Accepted publickey") == 2


def test_a_closed_port_gives_the_reason(board):
    result = board.command("status", address=f"ssh://127.0.0.1:{free_port()}")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "Connection refused" in line


@pytest.mark.slow
def test_a_host_that_never_answers_is_given_up(board):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = board.command("status", address=f"ssh://127.0.0.1:{silent.getsockname()[1]}")
    assert result.returncode == 1 and "timed out" in result.stderr


@pytest.mark.slow
def test_a_login_that_hangs_is_given_up(board):
    (board.home / ".bashrc").write_text("cat >/dev/null")
    result = board.command("status")
    assert result.returncode == 1 and "no answer within 12 s" in result.stderr


def test_board_commands_need_only_the_base_install():
    script = (
        "import sys, radaredge.cli, radaredge.api.deploying, radaredge.api.doctor, "
        "radaredge.api.benchmarking; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"torch", "onnx", "onnxruntime", "halide", "jinja2", "scipy"} & set(loaded.stdout.split())
