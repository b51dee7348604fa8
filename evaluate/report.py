"""One HTML page that says what to ship, if anything. It needs no network and no script."""

from pathlib import Path

import jinja2

from ..edge.variants import VARIANTS
from . import int8_wording, rebuilding, wording
from . import report_figures as figures
from .event_wording import EVENT_COLUMNS, event_cells, settings_sentence
from .findings import Findings, verdict_parts
from .validation import validation_name

MARK = '<meta name="generator" content="radaredge">'
_LAYERS_SHOWN = 12


def render(findings: Findings) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = lambda share: "" if share is None else f"{share * 100:.2f} %"
    template = environment.from_string(Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8"))
    manifest, comparison = findings.manifest, findings.comparison
    timed = {name: timing for name in manifest.variants if (timing := findings.timing(name))}
    accuracies = {name: share for name in manifest.variants if (share := findings.accuracy(name)) is not None}
    layers = (findings.int8 or {}).get("layers", [])
    history = manifest.origin.history
    events = (comparison or {}).get("events")
    chosen = events or manifest.origin.notes.get("events")
    return template.render(
        events=events,
        event_columns=EVENT_COLUMNS,
        event_cells=event_cells,
        event_settings=chosen and settings_sentence(chosen["settings"], manifest.input),
        thresholds=events and figures.thresholds(events),
        timelines=events and figures.timelines(events),
        f=findings,
        mark=MARK,
        verdict=verdict_parts(findings),
        validation_name=validation_name(manifest.origin),
        baseline_table=wording.baseline_table(findings.standing),
        baselines_note=wording.baselines_note(findings.standing),
        top_candidates=wording.top_candidates(manifest.origin),
        shown=comparison["shown"] if comparison else [],
        budget_outcome=int8_wording.budget_outcome,
        layer_columns=int8_wording.LAYER_COLUMNS,
        sensitive_layers=int8_wording.sensitive_layers(findings.int8 or {}, _LAYERS_SHOWN),
        sensitivity_note=int8_wording.SENSITIVITY_NOTE,
        slower=[
            name
            for name, row in timed.items()
            if row["p50_us"] > timed.get(VARIANTS[name].in_fp32.name, row)["p50_us"]
            and VARIANTS[name].precision == "int8"
        ],
        left_out=wording.names_by_reason(manifest.left_out),
        command=rebuilding.commands(manifest),
        recipe=rebuilding.recipe_toml(manifest.origin),
        trade_offs=accuracies and figures.trade_offs(accuracies, timed, findings.file_bytes),
        latencies=timed and figures.latencies(timed),
        steps={name: figures.steps(name, times) for name, times in findings.step_times_us.items()},
        roc=comparison and comparison["roc"] and figures.roc(comparison["roc"]),
        noise=len(layers) > 1 and figures.layer_noise(layers),
        training=history and figures.training(vars(history)),
        pictures=[
            (labels, figures.sample(values, manifest.input.reading.points))
            for labels, values in findings.pictures
        ],
    )
