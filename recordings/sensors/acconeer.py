"""Acconeer's A121, live through its maker's package: a121://usb, a121:///dev/ttyUSB0 or a121://HOST."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ...system.errors import InputError, brief
from .configuration import Configuration
from .datagrams import host_and_port
from .frames import DisconnectedError, Frame, Lost, Sensor
from .json_settings import plain_settings

KIND, SCHEME = "Acconeer A121", "a121://"
# These save power between measurements, and leave the data as it is.
_POWER_SAVING = ("inter_frame_idle_state", "inter_sweep_idle_state", "double_buffering")


def configuration_of(text: str, source: object) -> Configuration:
    """Parse the JSON of a `SessionConfig` or a `SensorConfig`. The sensor's socket is ignored."""
    try:
        session = json.loads(text)
        sensors = [each for group in session.get("groups", [{"1": session}]) for each in group.values()]
        settings = {"update_rate": session.get("update_rate")}
        for place, sensor in enumerate(sensors):
            prefix = f"sensor {place + 1}: " if place else ""
            settings |= {
                prefix + name: sensor[name] for name in sensor.keys() - {"subsweeps", *_POWER_SAVING}
            }
            for number, subsweep in enumerate(sensor["subsweeps"], 1):
                settings |= {
                    f"{prefix}{name} of subsweep {number}": value for name, value in subsweep.items()
                }
        first = sensors[0]
        rate_hz = session.get("update_rate") or first.get("frame_rate")
        if first.get("continuous_sweep_mode"):
            rate_hz = first["sweep_rate"] / first["sweeps_per_frame"]
        rate_hz = float(rate_hz) if rate_hz else None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise InputError(
            f"{source}: is not an A121's configuration; save the JSON that SensorConfig.to_json() gives"
        ) from None
    # Later versions of the package add switches that are off, so what is off or unset is left out.
    chosen = {name: value for name, value in settings.items() if value is not None and value is not False}
    return Configuration(KIND, rate_hz, plain_settings(chosen), text)


def devices_of(source: str) -> list[str]:
    port = _connection(source).get("serial_port")
    return [port] if port else []


def connect(source: str, configuration: Configuration | None, idle_s: float) -> Sensor:
    """The package has a time limit of its own, in place of `idle_s`."""
    try:
        from acconeer.exptool import a121
    except ModuleNotFoundError:
        raise InputError(
            f"{source}: needs Acconeer's package; install radaredge with its [a121] extra"
        ) from None
    configuration = configuration or configuration_of(a121.SensorConfig().to_json(), source)
    if configuration.kind != KIND:
        raise InputError(f"{source}: is an A121, but the model was trained on a {configuration.kind}")
    session = _session(a121, configuration.text, source)
    with _as_disconnection(source, "cannot be opened"):
        client = a121.Client.open(**_connection(source))
    sensor = _A121(source, client, configuration)
    try:
        with _as_disconnection(source, "cannot be started"):
            if session.sensor_id not in (connected := client.server_info.connected_sensors):
                session.sensor_id = connected[0]
            client.setup_session(session)
            client.start_session()
    except BaseException:
        sensor.close()
        raise
    return sensor


class _A121(Sensor):
    """Frames are (sweeps, distances), as in the HDF5 files of Acconeer's tool."""

    def __init__(self, source: str, client: Any, configuration: Configuration) -> None:
        self._source, self._client, self.configuration = source, client, configuration

    def __iter__(self) -> Iterator[Frame | Lost]:
        number, first_s = 0, None
        while not self.is_stopping:
            with _as_disconnection(self._source, "was unplugged, or fell silent"):
                result = self._client.get_next()
            if result.calibration_needed:  # the temperature has drifted; connecting calibrates
                raise DisconnectedError(f"{self._source}: the sensor needs calibrating; connect again")
            first_s = result.tick_time if first_s is None else first_s
            yield Frame(number, result.tick_time - first_s, result.frame.astype(np.complex64))
            number += 1

    def close(self) -> None:
        with suppress(Exception):  # it may be gone, or closed already
            self._client.close()


def _session(a121: Any, text: str, source: str) -> Any:
    try:
        if "groups" in json.loads(text):
            session = a121.SessionConfig.from_json(text)
        else:
            session = a121.SessionConfig(a121.SensorConfig.from_json(text))
        session.validate()
    except Exception as error:
        raise InputError(f"{source}: Acconeer's package refuses the configuration ({error})") from None
    if session.extended:
        raise InputError(f"{source}: the configuration is of an extended session; give one of one sensor")
    return session


def _connection(source: str) -> dict[str, Any]:
    place = source.removeprefix(SCHEME)
    if place.startswith("/"):
        return {"serial_port": place}
    if place in ("", "usb", "mock"):
        return {"mock" if place == "mock" else "usb_device": True}
    host, port = host_and_port(place, 0)
    if not host or port is None:
        raise InputError(f"{source}: write {SCHEME}usb, {SCHEME}/dev/ttyUSB0 or {SCHEME}HOST[:PORT]")
    return {"ip_address": host, "tcp_port": port or None}


@contextmanager
def _as_disconnection(source: str, what: str) -> Iterator[None]:
    """The package's links raise errors of many kinds, with no base class in common."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise DisconnectedError(f"{source}: the sensor {what} ({brief(error)})") from None
