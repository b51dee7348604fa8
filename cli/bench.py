"""The command that measures a bundle."""

from typing import Annotated, Any

from typer import Option

from . import options
from .printing import print_json, print_reasons, print_table

_LONG_RUN_S = 5  # from here on, the course of the run is shown too
_SENSORS = {"C": ("temperature_c", ".1f"), "MHz": ("clock_mhz", ",.0f"), "W": ("power_w", ".2f")}
_OVER_TIME = {"at s": ("at_s", ".1f"), "p50 us": ("p50_us", ",.1f"), "samples/s": ("samples_per_s", ",.0f")}
_COLUMNS = {
    "variant": ("variant", "s"),
    "threads": ("threads", "d"),
    **{f"{name} us": (f"{name}_us", ",.1f") for name in ("p50", "p90", "p99", "max")},
    "samples/s": ("samples_per_s", ",.0f"),
    "load ms": ("load_ms", ".1f"),
    "peak MB": ("peak_memory_mb", ".1f"),
    **_SENSORS,
    "uJ/sample": ("energy_uj", ",.1f"),
    "governor": ("governor", "s"),
    "power mode": ("power_mode", "s"),
    "": ("note", "s"),
}


def bench(
    bundle: options.Bundle,
    on: Annotated[
        str | None,
        Option(
            "--on", metavar="ssh://USER@HOST|qemu", help="A board; or qemu, which checks and does not time."
        ),
    ] = None,
    variants: Annotated[
        list[str] | None, Option("--variant", metavar="NAME", help="Only these variants.")
    ] = None,
    threads: Annotated[
        list[int] | None,
        Option(
            "--threads", min=1, max=256, help="May be repeated. Default: 1; on a board also 2 and all cores."
        ),
    ] = None,
    seconds: Annotated[
        float, Option("--duration", min=0, max=10**6, metavar="SECONDS", help="Of timing for each row.")
    ] = 1.0,
    provider: options.Provider = "cpu",
    python: options.BoardPython = "python3",
    ssh_config: options.SshConfig = None,
    as_json: options.Json = False,
) -> None:
    """Check each variant's test vectors, then measure its latency, throughput, load time and memory."""
    from ..api.benchmarking import bench_here, bench_on, check_under_qemu, require_success
    from ..boards.transports import ssh_transport

    request = (bundle, variants or (), threads or (), seconds, provider)
    if on == "qemu":
        report = check_under_qemu(bundle, variants or (), provider)
    else:
        report = (
            bench_here(*request) if on is None else bench_on(ssh_transport(on, ssh_config), *request, python)
        )
    (print_json if as_json else _print_emulation if on == "qemu" else print_bench)(report)
    require_success(report)


def print_bench(report: dict[str, Any]) -> None:
    from ..boards.sensors import NO_POWER_SENSOR

    if report["results"]:
        print(f"Measured on {report['machine']['cpu']}, one sample a call.")
        _print_rows(_COLUMNS, [{**row, "note": _note(row)} for row in report["results"]])
    for row in report["results"]:
        if row["over_time"][-1]["at_s"] >= _LONG_RUN_S:
            print(f"\n{row['variant']}, threads: {row['threads']}")
            _print_rows({**_OVER_TIME, **_SENSORS}, row["over_time"])
    unread = {name: why for row in report["results"] for name, why in row["unread"].items()}
    # Most workstations have no power sensor, and need not hear so after every run.
    print_reasons("was not read", {name: why for name, why in unread.items() if why != NO_POWER_SENSOR})
    print_reasons("was not run", report["skipped"])


def _note(row: dict[str, Any]) -> str | None:
    notes = [f"on {' and '.join(row['providers'])}"] if "providers" in row else []
    if not row["valid"]:
        notes.append(f"INVALID: {', '.join(row['troubles'])}")
    return "; ".join(notes) or None


def _print_rows(columns: dict[str, tuple[str, str]], rows: list[dict[str, Any]]) -> None:
    """Without the columns that have nothing to show."""
    shown = {
        title: (key, form) for title, (key, form) in columns.items() if any(r[key] is not None for r in rows)
    }
    cells = (
        ["" if row[key] is None else format(row[key], form) for key, form in shown.values()] for row in rows
    )
    print_table(list(shown), cells)


def _print_emulation(report: dict[str, Any]) -> None:
    print(f"Checked on qemu's {report['emulated_cpu']}. Emulation gives no times.")
    for name in report["passed"]:
        print(f"{name} passes its test vectors")
    print_reasons("was not run", report["skipped"])
