"""The names that an ONNX file gives to its classes and features."""

import ast
import json
import re
from collections.abc import Iterator
from typing import Any

import onnx
from onnx import helper, numpy_helper

# As Ultralytics, Hugging Face, torchvision and people's own scripts call them.
_CLASS_KEYS = (
    *("classes", "class_names", "labels", "class_labels", "label_names", "names"),
    *("id2label", "idx_to_class", "label2id", "class_to_idx"),
)
_FEATURE_KEYS = ("feature_names", "features", "columns")
_PRINTED_ITEM = r"""'([^']*)'|"([^"]*)"|(-?\d+)"""
_PRINTED_ARRAY = re.compile(rf"\[\s*(?:(?:{_PRINTED_ITEM})(?:\s+|(?=\])))+\]")  # NumPy prints no commas


def class_names(model: onnx.ModelProto, count: int) -> tuple[str, ...]:
    """`count` names in the order of the columns, or nothing."""
    return _fitting([*_in_metadata(model, _CLASS_KEYS), *_in_nodes(model.graph)], count)


def feature_names(model: onnx.ModelProto, count: int) -> tuple[str, ...]:
    """`count` names in the order of the input, or nothing."""
    return _fitting(_in_metadata(model, _FEATURE_KEYS), count)


def _fitting(lists: list[list[Any]], count: int) -> tuple[str, ...]:
    # Converters put column numbers where they know no names, and Hugging Face "LABEL_0".
    unnamed = [tuple(f"{prefix}{column}" for column in range(count)) for prefix in ("", "LABEL_")]
    for labels in lists:
        names = tuple(map(_text, labels))
        if len(names) == len(set(names)) == count and all(names) and names not in unnamed:
            return names
    return ()


def _in_metadata(model: onnx.ModelProto, keys: tuple[str, ...]) -> list[list[Any]]:
    metadata = {entry.key.lower(): entry.value for entry in model.metadata_props}
    return [_parsed(metadata[key]) for key in keys if key in metadata]


def _in_nodes(graph: onnx.GraphProto) -> Iterator[list[Any]]:
    """skl2onnx lists the classes in a classifier or a ZipMap, or looks up the best column in a table."""
    tables = {tensor.name: tensor for tensor in graph.initializer}
    best_columns = {node.output[0] for node in graph.node if node.op_type == "ArgMax"}
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                yield helper.get_attribute_value(attribute)
        is_lookup = node.op_type in ("ArrayFeatureExtractor", "Gather") and node.input[1] in best_columns
        if is_lookup and node.input[0] in tables:
            yield numpy_helper.to_array(tables[node.input[0]]).ravel().tolist()


def _parsed(text: str) -> list[Any]:
    """From a list or a dictionary either way round, in JSON or as Python prints it, or from "a,b,c"."""
    if _PRINTED_ARRAY.fullmatch(text):
        return ["".join(item) for item in re.findall(_PRINTED_ITEM, text)]
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError):
            continue
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, dict):
            columns = [str(column) for column in range(len(value))]
            by_value = {str(column): name for name, column in value.items()}
            by_key = {str(column): name for column, name in value.items()}
            # torchvision's {"1": 0, "10": 1, "2": 2} has digits on both sides, but integers on one.
            is_by_name = all(isinstance(column, int) for column in value.values())
            for names in (by_value, by_key) if is_by_name else (by_key,):
                if names.keys() == set(columns):
                    return [names[column] for column in columns]
            return []
    return text.strip().splitlines() if "\n" in text.strip() else text.split(",")


def _text(label: Any) -> str:
    return (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()
