import pytest

from radaredge.experiments.result_files import write_result_files
from radaredge.system.errors import InputError


@pytest.mark.parametrize("name", ["written.md", "new.csv"])
def test_only_what_we_wrote_is_replaced(tmp_path, name):
    (state := tmp_path / "trials").mkdir()
    for content in (b"first", b"second"):
        write_result_files(state, {"other.png": content, "written.md": content})
    (tmp_path / name).write_bytes(b"my notes")
    with pytest.raises(InputError, match=f"{name}: was edited"):
        write_result_files(state, dict.fromkeys(("other.png", "written.md", "new.csv"), b"third"))
    assert [(tmp_path / file).read_bytes() for file in ("other.png", name)] == [b"second", b"my notes"]
