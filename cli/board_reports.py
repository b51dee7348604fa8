"""What deploy, status, rollback and doctor print for people."""

import json
from datetime import timedelta
from typing import Any

from .printing import print_reasons


def print_release(report: dict[str, Any]) -> None:
    from ..boards.frames import shape_text

    print(
        f"{report['host']}: release {report['release']} of {report['deployed']} "
        f"is live in {report['folder']}/current"
    )
    for name in report["verified"]:
        time = f"{report['p50_us'][name]:,.1f} us" if name in report["p50_us"] else "no valid time"
        role = {report["runner_variant"]: ", the runner's default", report["variant"]: ", the default"}.get(
            name, ""
        )
        print(f"  {name} passed: {time}{role}")
    print_reasons("failed", {f"  {name}": why for name, why in report["failed"].items()})
    if report["troubles"]:
        print(f"  While it was timed, the board reported: {', '.join(report['troubles'])}")
    if frame := report["frame"]:
        print(f"  A frame is {shape_text(frame['shape'])} {frame['type']} values, {frame['bytes']:,} bytes")
    if report["service"]:
        _print_service(report)
    for name in report["spared"]:
        print(f"  Old release {name} is kept, as files in it were added or changed")
    print(f"  Earlier releases: {', '.join(report['earlier']) or 'none'}", flush=True)


def _print_service(report: dict[str, Any]) -> None:
    unit, variant = report["service"], report.get("service_variant")
    source = f", on {report['source']}" if report["source"] else ""
    speed = f" at {report['baud']} baud" if report["baud"] else ""
    in_python = report.get("service_in_python")
    how = f", with {variant}{' in Python' if in_python else ''}" if variant else ""
    print(f"  {unit['unit']} is {'running' if unit['running'] else 'stopped'}{source}{speed}{how}")
    if "settings_from" in report:
        print(f"  This release had no settings for the service, and takes those of {report['settings_from']}")
    if report["answers"]:
        threshold = f" above {report['threshold']:g}" if report["threshold"] else ""
        lines = f"events{threshold}" if report["events"] else "answers"
        print(f"  Its {lines} go to {', '.join([report['answers'], *report['send_to']])}")
    if report["activity"]:
        _print_activity(report["activity"])
    elif in_python and unit["running"]:
        print(f"  It does not say how it is doing; see `journalctl --user-unit {unit['unit']}` there")


def _print_activity(activity: dict[str, Any]) -> None:
    """A service in Python reports all of this. The C runner reports only its frames and last event."""
    if "running_s" in activity:
        print(
            f"  In {_duration(activity['running_s'])}: {activity['frames']:,} frames, "
            f"{activity['dropped_frames']:,} dropped, {activity['bad_frames']:,} bad; "
            f"connections to the source: {activity['connections']:,}"
        )
    elif "frames" in activity:
        print(f"  Since the source was opened: {activity['frames']:,} frames, {activity['bad_frames']:,} bad")
    if last := activity["last_event"]:
        print(f"  Last event, {_duration(activity['last_event_ago_s'])} ago: {json.dumps(last)}")
    else:
        print("  No event yet")
    if activity.get("waiting"):
        print(f"  It is waiting for its source: {activity['waiting']}")
    for sink in activity.get("sinks", []):
        if sink["error"] or sink["unsent"]:
            print(f"  {sink['to']}: {sink['error'] or 'connected'}; {sink['unsent']:,} lines are unsent")


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def print_doctor(report: dict[str, Any]) -> None:
    machine, sensors = report["machine"], report["sensors"]
    print(
        f"{machine['cpu']}: {machine['arch']}, {machine['cores']} cores, "
        f"glibc {machine['glibc'] or 'missing'}"
    )
    if report["export_for"]:
        print(f"Export for it with --board {report['export_for']}")
    if readings := [f"{key} {value}" for key, value in sensors.items() if value]:
        print("Sensors:", ", ".join(readings))
    print_reasons("was not read", report["unread"])
    for name, entry in {**report["variants"], **report["providers"]}.items():
        verified = f" (verified on {', '.join(entry['verified'])})" if entry.get("verified") else ""
        print(f"{name} runs{verified}" if entry["runs"] else f"{name} does not run: {entry['why_not']}")
