import pytest

from radaredge.system import machine

FLAGS = machine.cpu_features(machine.cpuinfo()) if machine.is_linux() else frozenset()


@pytest.mark.skipif("avx2" not in FLAGS, reason="needs an x86 CPU with AVX2")
def test_vnni_is_that_of_the_widest_vectors(monkeypatch):
    assert machine.has_vnni() == (("avx512_vnni" if "avx512bw" in FLAGS else "avx_vnni") in FLAGS)
    monkeypatch.setattr(machine, "cpu_has", lambda feature: feature == "AVX2")
    assert machine.has_vnni() == ("avx_vnni" in FLAGS)
    monkeypatch.setattr(machine, "cpu_has", lambda feature: feature in ("AVX2", "AVX512BW"))
    assert not machine.has_vnni()
