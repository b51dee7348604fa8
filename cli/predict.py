"""The command that classifies files."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ..api.results.tables import one_line
from ..edge import Prediction, load
from . import options
from .printing import print_progress
from .reading import ReadingOptions, with_reading_options

if TYPE_CHECKING:
    from ..recordings.readers.walk import Found

Results = Iterable[tuple[Path, int | None, Prediction]]


@with_reading_options
def predict(
    bundle: options.Bundle,
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Classify these recordings, or all recordings in these folders."),
    ],
    variant: options.Variant = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Run inference on recorded files.

    It prints the label and confidence of each sample, or of each window of a long recording.
    """
    from ..edge.files import predict_files

    model = load(bundle, variant, threads, provider)
    counts: Counter[str | None] = Counter()
    examples: dict[str | None, Path] = {}

    def note(found: "Found") -> None:
        counts[found.reason] += 1
        examples.setdefault(found.reason, found.path)

    (_print_array if as_json else _print_lines)(predict_files(model, inputs, reading, note))
    for reason, count in counts.items():
        print_progress(f"Skipped {count:,}, such as {one_line(str(examples[reason]))}: {reason}")


def _print_lines(results: Results) -> None:
    for path, index, (label, confidence) in results:
        name = str(path) if index is None else f"{path}[{index}]"
        print(one_line(name), one_line(label), f"{confidence:.4f}", sep="\t")


def _print_array(results: Results) -> None:
    opening = "["  # one array, printed as it grows and closed even if a bad file ends it
    try:
        for path, index, prediction in results:
            print(opening, json.dumps({"file": str(path), "index": index, **prediction._asdict()}), end="")
            opening = ",\n"
    finally:
        print("[]" if opening == "[" else " ]")
