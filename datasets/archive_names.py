"""What the name of an array says: X_train holds the samples of the training split."""

import re
from collections.abc import Mapping, Sequence

from ..recordings.readers.choice import LABEL_NAMES, Entry
from .rows import split_name

_SPLIT = "(?P<split>training|train|testing|test|validation|valid|val|dev)"
_JOINED = "[xy]|labels?|data|is|mask|idx|ind|indices"
# X_train, XTrain, train/x and trainX, but not `values` or `latest`
_SPLIT_FORMS = (
    rf"(?:.*[./])?(?P<stem>[^./]+[_ -]|{_JOINED}){_SPLIT}",
    rf"(?:.*[./])?{_SPLIT}(?P<stem>[_ ./-].+|{_JOINED})",
)
CLASS_LISTS = ("classes", "class_names", "classnames", "label_names", "target_names", "names", "labels")
ROLES = ("split", "group")


def split_and_stem(name: str) -> tuple[str, str]:
    """The split that an array's name gives, and the rest of the name: ("train", "x") for X_train."""
    for form in _SPLIT_FORMS:
        if found := re.fullmatch(form, name.lower()):
            return split_name(found["split"]), found["stem"].strip("_ ./-")
    return "", re.split(r"[./]", name.lower())[-1]


def of_split(entries: Mapping[str, Entry], split: str) -> dict[str, Entry]:
    return {name: entry for name, entry in entries.items() if not split or split_and_stem(name)[0] == split}


def label_arrays(names: Sequence[str], label_column: str | None) -> dict[str, str]:
    for stem in [split_and_stem(label_column)[1]] if label_column else LABEL_NAMES:
        if found := {split_and_stem(name)[0]: name for name in names if split_and_stem(name)[1] == stem}:
            return found
    return {}
