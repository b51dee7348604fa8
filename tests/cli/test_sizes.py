import pytest

from radaredge.cli.sizes import parse_sizes
from radaredge.system.errors import InputError


@pytest.mark.parametrize("text", ["1,64,32", "1x64X32", "1 64 32", " (1, 64, 32) ", "[1,64,32,]"])
def test_a_shape_may_be_typed_in_several_ways(text):
    assert parse_sizes("--shape", text, "8x8") == (1, 64, 32)


@pytest.mark.parametrize("text", ["", "8x", "0x8", "-1,8", "1.5", "8,,8", "large", "9" * 10])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(InputError, match="--shape takes sizes such as 8x8, not"):
        parse_sizes("--shape", text, "8x8")
