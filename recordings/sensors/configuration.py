"""How a sensor was set up. Runs and bundles keep it, since a model knows no other sensor's data."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...system.errors import InputError

MAX_CFG_BYTES = 2**20
_SAME_PACE = 0.05  # the rate of training files may come from a host's clock, and not from the sensor's


@dataclass(frozen=True)
class Configuration:
    kind: str  # as messages name it, such as "TI mmWave"
    frame_rate_hz: float | None = None
    settings: tuple[tuple[str, str], ...] = ()  # (name, value) of those that bear on the data
    text: str = ""  # what sets the sensor up like this again

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Configuration":
        settings = tuple((name, value) for name, value in saved["settings"])
        return cls(saved["kind"], saved["frame_rate_hz"], settings, saved["text"])

    def check_same(self, other: "Configuration", source: object) -> None:
        """Refuse `other`, that of `source`, if its data would differ from the training data's."""
        if difference := self.difference(other):
            raise InputError(
                f"{source}: its sensor's configuration is not that of the training data: {difference}; "
                "a model takes one configuration, so use that one or train another model"
            )

    def check_pace(self, trained_hz: float | None, source: object) -> None:
        """For a model of point clouds that knows only the rate of its training data."""
        if self.frame_rate_hz and trained_hz and abs(self.frame_rate_hz / trained_hz - 1) > _SAME_PACE:
            raise InputError(
                f"{source}: its sensor is set to {self.frame_rate_hz:.4g} frames a second, "
                f"but {trained_hz:.4g} are expected; "
                f"set the period on the frameCfg line to {1000 / trained_hz:.4g} ms"
            )

    def difference(self, other: "Configuration") -> str | None:
        """The first setting in which `other` differs, in words."""
        if self.text and self.text == other.text:
            return None
        ours, theirs = ({"the sensor": each.kind, **dict(each.settings)} for each in (self, other))
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                return f"{name} is {theirs.get(name, 'unset')}, not {ours.get(name, 'unset')}"
        return None


def read_cfg_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_CFG_BYTES:
            raise InputError(f"{path}: is larger than {MAX_CFG_BYTES // 2**20} MiB, so it is no .cfg file")
        # The commands are ASCII, whatever the comments were written in.
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise InputError(f"{path}: cannot be read as a .cfg file ({error.strerror})") from None
