import pytest

from radaredge.edge import InputError, folders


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
