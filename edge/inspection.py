"""What `doctor`, `bench` and `deploy` ask of a machine's Python. The answers are lines of JSON.

python -m radaredge.edge.inspection obstacles
python -m radaredge.edge.inspection measure BUNDLE VARIANT THREADS SECONDS PROVIDER [command-line]
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..system.errors import CheckError, InputError
from ..system.spelling import spelled_for
from .benchmark import measure
from .manifest import FORMAT
from .runtimes import UnavailableError
from .runtimes.gpu import PROVIDERS, import_with_provider
from .runtimes.onnx import import_onnxruntime
from .runtimes.probe import import_first
from .runtimes.tflite import PACKAGES


def obstacles() -> dict[str, str | None]:
    """Each runtime and GPU provider -> why it cannot be used here."""
    return {
        "onnx": _obstacle(import_onnxruntime),
        "tflite": _obstacle(partial(import_first, PACKAGES, "tflite")),
        **{name: _obstacle(partial(import_with_provider, name)) for name in PROVIDERS},
    }


def _obstacle(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except UnavailableError as error:
        return str(error)
    return None


def main(question: str, *arguments: str) -> None:
    if question == "obstacles":
        print(json.dumps({**obstacles(), "format": FORMAT}))
        return
    bundle, variant, threads, seconds, provider, *spelling = arguments
    try:
        with spelled_for("command-line" if spelling == ["command-line"] else "python"):
            for record in measure(Path(bundle), variant, int(threads), float(seconds), provider):
                print(json.dumps(record), flush=True)
    except UnavailableError as error:
        print(json.dumps({"skipped": str(error)}))
    except (CheckError, InputError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
