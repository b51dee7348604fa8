"""The number in a cell of a table, however people and spreadsheets write it."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MISSING = frozenset(("", "-", "?", "#n/a", "n/a", "na", "nan", "none", "null"))
FLAGS = {"false": 0.0, "true": 1.0}
_REAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(
    rf"\(?[-+\u2212]?(?:{_REAL}(?:[ij]| ?[-+] ?{_REAL}[ij])?|inf|infinity)\)?", re.IGNORECASE
)
_FULL_WIDTH = re.compile("[\uff0b-\uff19]")  # signs and digits, as East Asian keyboards type them
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = {  # by whether the decimal mark is a comma
    False: re.compile(r"[-+\u2212]?[1-9]\d{0,2}(?:[,'\u2019 \xa0\u202f]\d{3})+(?:\.\d*)?"),
    True: re.compile(r"[-+\u2212]?[1-9]\d{0,2}(?:[.'\u2019 \xa0\u202f]\d{3})+(?:,\d*)?"),
}


def parse_number(cell: str, decimal_comma: bool = False) -> float | complex:
    """A missing value is NaN, and true and false are 1 and 0."""
    cell = unicodedata.normalize("NFKC", cell) if _FULL_WIDTH.search(cell) else cell
    if is_missing(cell):
        return math.nan
    if cell.lower() in FLAGS:
        return FLAGS[cell.lower()]
    # NumPy puts brackets around complex values, and accountants around negative ones.
    is_bracketed = cell.strip("()") != cell and cell.strip("()")[-1:].lower() not in ("i", "j")
    if not is_number(cell) or is_bracketed or ("." if decimal_comma else ",") in cell:
        mark = "comma" if decimal_comma else "point"
        raise ValueError(f"{cell[:40]!r} is not a plain number with a decimal {mark}")
    text = cell.lower().strip("()").replace(",", ".").replace("\u2212", "-").replace(" ", "")
    return complex(text[:-1] + "j") if text[-1] in "ij" else float(text)


def shows_decimal_comma(cells: Iterable[str]) -> bool:
    """1,234 alone does not tell, and is then refused as a number."""
    return any("," in cell and is_number(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def marks_of(cells: list[str]) -> tuple[bool, bool]:
    """Whether the decimal mark is a comma, and whether digits are grouped.

    A cell such as 1,234.5 or 1 234,5 shows both marks, and so settles what 1,234 means beside it.
    """
    if not re.search("[,'\u2019 \xa0\u202f]", "".join(cells)):
        return False, False
    under_point, under_comma = (
        [cell for cell in filter(_GROUPED[is_comma].fullmatch, cells) if not is_number(cell)]
        for is_comma in (False, True)
    )
    is_comma = shows_decimal_comma(cells) or any("," in cell for cell in under_comma)
    return is_comma, bool(under_comma if is_comma else under_point)


def ungrouped(cell: str, decimal_comma: bool) -> str:
    if not _GROUPED[decimal_comma].fullmatch(cell):
        return cell
    return re.sub(r"[^-\u2212\d,]" if decimal_comma else r"[^-\u2212\d.]", "", cell)


def is_value(cell: str) -> bool:
    """A number, though its digits may be grouped."""
    if is_number(cell) or _GROUPED[False].fullmatch(cell):
        return True
    return "," in cell and _GROUPED[True].fullmatch(cell) is not None  # 192.168.100.200 is none
