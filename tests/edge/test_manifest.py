import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from radaredge.edge import InputError
from radaredge.edge.manifest import FORMAT, NAME, checksum_of, read_manifest
from radaredge.export.bundle_files import write_manifest

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1/bundle"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "bundle")


def test_a_manifest_says_which_format_was_read(bundle):
    manifest = read_manifest(bundle)
    assert manifest.format == 1
    write_manifest(replace(manifest, format=FORMAT), bundle)
    assert read_manifest(bundle).format == 2
    write_manifest(replace(manifest, format=FORMAT + 1), bundle)
    with pytest.raises(InputError, match="upgrade radaredge"):
        read_manifest(bundle)


def test_fields_that_a_later_release_adds_are_ignored(bundle):
    fields = json.loads((bundle / NAME).read_bytes())
    del fields["checksum"]
    variant = fields["variants"]["onnx-fp32"]
    for part in (fields, fields["input"], variant, variant["tolerance"]):
        part["added_later"] = 1
    (bundle / NAME).write_text(json.dumps({**fields, "checksum": checksum_of(fields)}))
    assert read_manifest(bundle) == read_manifest(FORMAT_1)


def test_a_build_of_format_1_has_its_cpu_features_in_one_string(bundle):
    fields = json.loads((bundle / NAME).read_bytes())
    del fields["checksum"]
    build = {"file": "x.so", "arch": "aarch64", "needs": "asimd asimddp", "glibc": "2.27", "qemu_cpu": "max"}
    fields["variants"]["onnx-int8"]["builds"] = {"pi5": build}
    (bundle / NAME).write_text(json.dumps({**fields, "checksum": checksum_of(fields)}))
    assert read_manifest(bundle).variants["onnx-int8"].builds["pi5"].needs == ("asimd", "asimddp")
