import subprocess
import sys

import pytest

from radaredge.edge import InputError
from radaredge.system import folders


def write(out, text):
    with folders.replacing_folder(out, lambda _: ["a"], "thing") as folder:
        (folder / "a").write_text(text)


@pytest.mark.parametrize("flag", [folders._RENAME_EXCHANGE, -1], ids=["exchange", "two renames"])
def test_a_folder_is_replaced_whole(tmp_path, monkeypatch, flag):
    monkeypatch.setattr(folders, "_RENAME_EXCHANGE", flag)
    for text in ("old", "new"):
        write(tmp_path / "out", text)
    assert [path.read_text() for path in tmp_path.rglob("a")] == ["new"]


def test_a_second_writer_and_the_working_folder_are_refused(tmp_path, monkeypatch):
    with (
        folders.replacing_folder(tmp_path / "out", lambda _: [], "thing"),
        pytest.raises(InputError, match="another command"),
    ):
        write(tmp_path / "out", "second")
    monkeypatch.chdir(tmp_path / "out")
    with pytest.raises(InputError, match="working folder"):
        write(tmp_path / "out", "here")


def test_a_private_folder_or_file_stays_private_and_empty_folders_stay(tmp_path):
    out, page = tmp_path / "out", tmp_path / "page"
    write(out, "old")
    (out / "mine/later").mkdir(parents=True)
    page.write_text("old")
    out.chmod(0o700)
    page.chmod(0o600)
    write(out, "new")
    folders.replace_file(page, b"new")
    assert [path.stat().st_mode & 0o777 for path in (out, page)] == [0o700, 0o600]
    assert (out / "mine/later").is_dir()


def test_links_are_the_users(tmp_path):
    mine = tmp_path / "mine"
    mine.write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a").symlink_to(mine)
    with pytest.raises(InputError, match="holds a,"):
        write(tmp_path / "out", "new")

    (tmp_path / "served").write_text("old")
    (tmp_path / "page").symlink_to("served")
    (tmp_path / ".served.partial").symlink_to(mine)
    folders.replace_file(tmp_path / "page", b"new")
    assert (tmp_path / "page").is_symlink()
    assert [(tmp_path / name).read_text() for name in ("served", "mine")] == ["new", "mine"]


def test_a_users_folder_with_the_staging_name_is_not_cleared(tmp_path):
    (tmp_path / ".out.partial").mkdir()
    (tmp_path / ".out.partial/notes").write_text("mine")
    with pytest.raises(InputError, match="is not ours"):
        write(tmp_path / "out", "new")
    assert (tmp_path / ".out.partial/notes").exists()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    (tmp_path / "page").write_text("old")
    monkeypatch.setattr(folders.os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        folders.replace_file(tmp_path / "page", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_mount_point_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(folders.Path, "is_mount", lambda path: path == tmp_path)
    with pytest.raises(InputError, match="mount point"):
        folders.check_replaceable(tmp_path, lambda _: [], "thing")
    with folders.resumable(tmp_path / "state", "search"):  # which only adds to its folder
        pass


def test_the_lock_dies_with_its_process_and_leaves_no_file(tmp_path):
    script = (
        "import pathlib, sys; from radaredge.system.folders import locked\n"
        "with locked(pathlib.Path(sys.argv[1]), pathlib.Path('out')): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another command"), folders.locked(tmp_path, tmp_path):
            pass
        holder.kill()
    with folders.locked(tmp_path, tmp_path):
        assert not any(tmp_path.iterdir())
