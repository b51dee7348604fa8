"""What `radaredge demo` prints: the search, int8 against fp32, and the events of a stream."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ...edge import Detection, load, stream
from .bundle import BuiltBundle
from .comparison import comparison_summary
from .standing import leaderboard_blocks
from .tables import Block, Table, reasons
from .timings import timing_summary


def demo_summary(bundle: BuiltBundle, recording: Path) -> Iterator[Block]:
    findings = bundle.report.findings
    yield "\nThe best models that the search found:"
    yield from leaderboard_blocks(bundle.manifest.origin)
    yield "The model against baselines, and int8 against fp32, on simulated people whom it has not seen:"
    yield from comparison_summary(findings.comparison or {})
    yield ""
    yield from timing_summary(findings.timings)
    yield from reasons("was left out", bundle.manifest.left_out)
    yield f"\nOne of those people's gestures, as `{_stream_command(bundle, recording)}` gives them:"
    with stream(load(bundle.path), recording, events=True) as events:
        rows = [
            (event.label, f"{event.start_s:.2f} to {event.end_s:.2f}", f"{event.confidence:.2f}")
            for event in events
            if isinstance(event, Detection)
        ]
    yield Table(("gesture", "seconds", "confidence"), rows)
    yield f"\n{bundle.verdict}"
    yield f"The report is {bundle.report.file}"


def _stream_command(bundle: BuiltBundle, recording: Path) -> str:
    return shlex.join(["radaredge", "stream", bundle.name, str(recording), "--events"])
