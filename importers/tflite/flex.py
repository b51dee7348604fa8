"""The attributes of one of TensorFlow's own operators, which the converter leaves in with SELECT_TF_OPS."""

from typing import Any

from flatbuffers import flexbuffers
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import BytesValue
from onnx import TensorProto

# Field numbers in TensorFlow's NodeDef, a map's entry, AttrValue and ListValue
_ATTRIBUTE, _KEY, _VALUE, _LIST, _TEXT, _INTEGERS = 5, 1, 2, 1, 2, 3


def attributes_of(options: bytes) -> dict[str, Any]:
    """Those that are text or a list of integers. The options hold the operator's name, then its NodeDef."""
    node = flexbuffers.GetRoot(options).AsVector[1].AsStringBytes
    attributes: dict[str, Any] = {}
    for entry in _fields(node, _ATTRIBUTE):
        (key,), (value,) = _fields(entry, _KEY), _fields(entry, _VALUE)
        for text in _fields(value, _TEXT):
            attributes[key.decode()] = text.decode()
        for values in _fields(value, _LIST):
            attributes[key.decode()] = _packed_integers(b"".join(_fields(values, _INTEGERS)))
    return attributes


def _fields(message: bytes, number: int) -> list[bytes]:
    return [
        field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number
    ]


def _packed_integers(packed: bytes) -> list[int]:
    """Protobuf decodes them only as a field of some message, and a tensor's first is such a list."""
    return list(TensorProto.FromString(BytesValue(value=packed).SerializeToString()).dims)
