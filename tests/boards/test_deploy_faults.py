"""Whatever goes wrong, a whole, working release is live afterwards, and the next deploy succeeds."""

import random
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from board_rig import spoil_scores

pytestmark = pytest.mark.slow


@pytest.fixture
def live_board(board, tiny_bundle):
    board.report("deploy", tiny_bundle)
    yield board
    for program in (board.home / "bin").iterdir():
        program.unlink()
    board.assert_working()
    board.report("deploy", tiny_bundle)
    board.report("rollback")
    board.assert_working()
    assert not list((board.root / "incoming").iterdir())


@contextmanager
def relay(board, cut_at=None):
    """An address that leads to the board. It drops the line halfway through the client's nth write."""
    writes = []

    def forward():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", board.port)) as server:
            while True:
                (source, *_), _, _ = select.select([client, server], [], [])
                data = source.recv(2**16)
                writes.extend([len(data)] if source is client else [])
                cut = not data or len(writes) == cut_at
                (server if source is client else client).sendall(data[: len(data) // 2] if cut else data)
                if cut:
                    return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=forward, daemon=True)
        thread.start()
        yield f"ssh://board:{listener.getsockname()[1]}", writes
        thread.join()


def test_cut_off_at_random_points(live_board, tiny_bundle):
    with relay(live_board) as (address, writes):
        assert live_board.command("deploy", tiny_bundle, address=address).returncode == 0
    # TCP merges writes, so a late point may never be reached. Such a deploy succeeds, and does not count.
    cuts, points = 0, random.Random(0).sample(range(1, len(writes)), 40)
    while cuts < 20:
        with relay(live_board, points.pop()) as (address, _):
            result = live_board.command("deploy", tiny_bundle, address=address)
        assert (result.returncode, len(result.stderr.splitlines())) in ((0, 0), (1, 1)), result.stderr
        live_board.assert_working()
        cuts += result.returncode


@pytest.mark.parametrize(
    ("program", "arguments"),
    [("flock", "*"), ("sync", "releases"), ("ln", "*"), ("mv", "*.current.new*"), ("mv", "releases/*")],
)
def test_killed_inside_the_switch(live_board, tiny_bundle, program, arguments):
    live_board.report("deploy", tiny_bundle)
    live_board.report("rollback")  # which leaves a release to remove
    live_board.program(program, f'$real "$@" || exit; case "$*" in {arguments}) kill -KILL $PPID;; esac')
    assert live_board.command("deploy", tiny_bundle).returncode == 1


@pytest.mark.parametrize(
    ("program", "script", "reason"),
    [
        ("df", "echo; echo /dev/root 9000 8900 100 99% /", "0.1 MB of free disk space"),
        (
            "base64",
            'echo >>"$0.calls"; [ $(wc -l <"$0.calls") -lt 5 ] || exec >/dev/full; $real "$@"',
            "disk full",
        ),
        ("base64", '$real "$@" | tr Z z', "corrupted"),
    ],
)
def test_a_full_disk_or_a_corrupted_upload(live_board, tiny_bundle, program, script, reason):
    before = live_board.live
    live_board.program(program, script)
    result = live_board.command("deploy", tiny_bundle)
    assert result.returncode == 1 and reason in result.stderr and live_board.live == before
    assert not list((live_board.root / "incoming").iterdir())


def test_a_failed_self_test(live_board, bundle_copy):
    before = live_board.live
    result = live_board.command("deploy", spoil_scores(bundle_copy, "fp32", "int8"))
    assert result.returncode == 1 and "self-test failed" in result.stderr and live_board.live == before


def test_deploys_at_once_take_turns(live_board, tiny_bundle):
    live_board.program("ln", 'sleep 1; $real "$@"')  # so that without the lock they would meet in the switch
    before = live_board.live
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: live_board.report("deploy", tiny_bundle), range(2)))
    report = live_board.report("status")
    assert len({report["release"], *report["earlier"]}) == 3 and report["earlier"][-1] == before
