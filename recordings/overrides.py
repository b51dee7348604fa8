"""A user's reading options, which override those that are stored in a bundle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..system.errors import InputError
from ..system.spelling import option
from .input_spec import InputSpec
from .readers import Reading, check_options
from .readers.formats import states_rate


@dataclass(frozen=True)
class Overrides:
    options: Mapping[str, Any]  # as `Reading.changed` takes them, or fields of `Reading`
    are_fields: bool = False

    @classmethod
    def of(cls, given: Reading | Mapping[str, Any] | None) -> "Overrides":
        """A `Reading` says only what differs from its defaults, so the bundle keeps the rest."""
        if isinstance(given, Reading):
            values = {field.name: getattr(given, field.name) for field in fields(given)}
            return cls(
                {name: value for name, value in values.items() if value != getattr(Reading, name)}, True
            )
        return cls({name: value for name, value in (given or {}).items() if value is not None})

    def over(self, remembered: Reading) -> Reading:
        if not self.are_fields:
            return remembered.changed(self.options)
        forgotten = (
            {"layout": ()} if self.options.get("columns", remembered.columns) != remembered.columns else {}
        )
        return replace(remembered, **{**forgotten, **self.options})

    def check(self, spec: InputSpec, paths: Iterable[Path] = ()) -> None:
        """Refuse an option that bears on neither the model nor any of these files."""
        changes = self.against(spec.reading).options
        has_order = spec.reading.iq_order != "none" and spec.trained.float_shape[-1] == 2
        if "iq_order" in changes and not has_order:
            raise InputError(
                f"{option('iq_order')} does not apply, since the model takes no I and Q; leave it out"
            )
        if changes.get("iq_order") == "none":
            raise InputError(
                f"{option('iq_order', 'none')} does not apply, since the model takes I and Q; give iq or qi"
            )
        if "sample_rate_hz" in changes and not spec.rate_hz:
            paths = list(paths)
            if not any(map(states_rate, paths)):
                raise InputError(f"{option('sample_rate_hz')} does not apply, since {_rate_of(spec)}")
        check_options(changes, paths)

    def without(self, names: Iterable[str]) -> "Overrides":
        dropped = set(names)
        return replace(
            self, options={name: value for name, value in self.options.items() if name not in dropped}
        )

    def against(self, remembered: Reading) -> "Overrides":
        """Only the overrides that differ from what the bundle has stored."""
        return self.without(
            name
            for name, value in self.options.items()
            if replace(self, options={name: value}).over(remembered) == remembered
        )


def _rate_of(spec: InputSpec) -> str:
    if rate_hz := spec.reading.sample_rate_hz:
        return f"the model does not resample; it takes {rate_hz:.10g} Hz"
    return "the training data stated no rate; leave it out"
