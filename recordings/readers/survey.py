"""What each column of a table holds, and what its name says, before any column is chosen."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from .cells import FLAGS, is_missing, is_number, parse_number

_CELLS_AT_ONCE = 2**16
_KEPT_WORDS = 200
UNIT = r"(?: ?[(\[].*[)\]]|[ _/](?:[mnuμ]?s|m?secs?|(?:milli|micro|nano)?seconds|utc))"
_NO_MEASUREMENT = re.compile(
    r"unnamed: \d+|(?:.*[ _-])?id|index|label|class|split|group|session|recording|subject|trial"
    rf"|(?:t|time|time[ _]?stamp|date|datetime)(?:{UNIT}|[mnu]s)?"
)
_PART = re.compile(r"(?:(?P<i>i|re|real)|q|im|imag|imaginary)[ _]?(?P<place>\d*)(?: ?[(\[].*[)\]])?")
_DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T].*)?|.*\b\d\d?:\d\d.*")
# 12 m, 5%, $3, 1 234.5: meant as numbers, unlike 10.0.0.1, so they are refused and not left out.
_QUANTITY = re.compile(r"(?!\d+(?:\.\d+){3})[^\w\s]?[-+]?\d[\d.,'\s]*(?:e[-+]?\d+)?(?P<unit>\D*)")


@dataclass(frozen=True)
class Survey:
    source: str
    header: tuple[str, ...] | None
    values: NDArray[np.float64]  # (rows, columns); NaN where a cell is no real number
    words: dict[int, list[str]] = field(default_factory=dict)  # the first cells of each column of text
    blank: frozenset[int] = frozenset()  # columns in which every cell is missing

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def name(self, place: int) -> str:
        return self.header[place] if self.header else ""

    def title(self, place: int) -> str:
        """Its name, or else its number from 1."""
        return self.header[place] if self.header and is_name(self.header[place]) else str(place + 1)

    def holds_dates(self, place: int) -> bool:
        return place in self.words and all(map(_DATE_OR_TIME.fullmatch, self.words[place]))

    def holds_flags(self, place: int) -> bool:
        return place in self.words and all(word.lower() in FLAGS for word in self.words[place])

    def is_named_otherwise(self, place: int) -> bool:
        """Whether the header says that it is no measurement. pandas gives its index an empty name."""
        if not self.header:
            return False
        name = self.header[place]
        return not name or _NO_MEASUREMENT.fullmatch(unicodedata.normalize("NFKC", name)) is not None


def survey(
    source: object, header: Sequence[str] | None, rows: Iterable[Sequence[str]], decimal_comma: bool = False
) -> Survey:
    """`rows` are of one width. Without any, the names are all that is known."""
    rows = iter(rows)
    blocks: list[NDArray[np.float64]] = []
    others: dict[int, list[str]] = {}  # cells that are neither real numbers nor missing
    while chunk := list(islice(rows, 1)):
        chunk += islice(rows, _CELLS_AT_ONCE // len(chunk[0]))
        try:
            blocks.append(np.array(chunk, np.float64))
        except ValueError:
            columns = enumerate(zip(*chunk, strict=True))
            reals = [_reals(cells, decimal_comma, others.setdefault(place, [])) for place, cells in columns]
            blocks.append(np.array(reals).T)
    values = np.concatenate(blocks) if blocks else np.empty((0, len(header or ())))
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    words = {place: cells for place, cells in others.items() if _is_text(cells, counts[place])}
    blank = [place for place in np.flatnonzero(counts == 0).tolist() if blocks and not others.get(place)]
    return Survey(str(source), tuple(header) if header else None, values, words, frozenset(blank))


def _reals(cells: Sequence[str], decimal_comma: bool, others: list[str]) -> list[float]:
    try:
        return [float(cell.replace(",", ".") if decimal_comma else cell) for cell in cells]
    except ValueError:
        pass
    reals = []
    for cell in cells:
        try:
            number = parse_number(cell, decimal_comma) if is_number(cell) else None
        except ValueError:
            number = None
        reals.append(number if isinstance(number, float) else math.nan)
        if not isinstance(number, float) and len(others) < _KEPT_WORDS and not is_missing(cell):
            others.append(cell)
    return reals


def _is_text(others: list[str], number_count: int) -> bool:
    """A few words among numbers are slips of the pen, which must be reported and not skipped."""
    if len(others) <= 4 * number_count or any(map(is_number, others)):
        return False
    quantities = [_QUANTITY.fullmatch(cell) for cell in others]
    units = {quantity["unit"] if quantity else None for quantity in quantities}
    return None in units or len(units) > 1 or all(map(_DATE_OR_TIME.fullmatch, others))


def is_name(name: str) -> bool:
    return bool(name) and not is_number(name)


def name_key(name: str) -> str:
    """What is left of a name however it was typed. LightGBM writes spaces as underscores."""
    name = re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
    return f"{'i' if part['i'] else 'q'}{part['place']}" if (part := _PART.fullmatch(name)) else name


def iq_order(names: Sequence[str]) -> list[int]:
    """The places of I, Q, I, Q, ... if I and Q are among the names, or nothing but I0, Q0, I1, Q1, ..."""
    parts: dict[str, dict[bool, int]] = {}
    for place, name in enumerate(names):
        if part := _PART.fullmatch(name):
            parts.setdefault(part["place"], {})[bool(part["i"])] = place
    if not parts or any(len(pair) < 2 for pair in parts.values()):
        return []
    if list(parts) != [""] and 2 * len(parts) < len(names):
        return []
    return [pair[is_i] for pair in parts.values() for is_i in (True, False)]
