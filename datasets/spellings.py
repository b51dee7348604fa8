"""Labels are typed by hand, so one class may be spelled in several ways."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from .rows import Row, folded


def unify_spellings(rows: Sequence[Row]) -> None:
    """Give "CAR" and "car." the label "car", if that is the commonest. Single letters may differ by case."""
    spellings: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for label, count in Counter(row.label for row in rows).most_common():
        spellings[folded(label)].append((count, label))
    meant = {
        label: found[0][1]
        for word, found in spellings.items()
        if len(word) > 1 and len(found) > 1 and found[0][0] > found[1][0]
        for _, label in found
    }
    for row in rows if meant else ():
        row.columns["label"] = meant.get(row.label, row.label)
