"""The command that classifies files."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument

from . import options
from .printing import one_line
from .reading import ReadingOptions, with_reading_options


@with_reading_options
def predict(
    bundle: options.Bundle,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings, or folders of them.")],
    variant: options.Variant = None,
    threads: options.Threads = 1,
    provider: options.Provider = "cpu",
    as_json: options.Json = False,
    *,
    reading: ReadingOptions,
) -> None:
    """Print the label and confidence of each sample, or of each window of a long recording."""
    from ..edge import load
    from ..edge.files import predict_files

    model = load(bundle, variant, threads, provider)
    results = predict_files(model, inputs, reading)
    if not as_json:
        for path, index, (label, confidence) in results:
            name = str(path) if index is None else f"{path}[{index}]"
            print(one_line(name), one_line(label), f"{confidence:.4f}", sep="\t")
        return
    opening = "["  # one array, printed as it grows and closed even if a bad file ends it
    try:
        for path, index, prediction in results:
            print(opening, json.dumps({"file": str(path), "index": index, **prediction._asdict()}), end="")
            opening = ",\n"
    finally:
        print("[]" if opening == "[" else " ]")
