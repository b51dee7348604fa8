"""Recipes: typed TOML that names a front end, a model and how to train them."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
import tomli
import tomli_w
from pydantic import Field, ValidationError, model_validator

from ..datasets.splits import TEST_SHARE, VALIDATION_SHARE
from ..system.errors import InputError
from ..system.spelling import option
from .augment.settings import Augment
from .features import Features
from .forest import Trees
from .front_ends.automatic import AutomaticInput
from .front_ends.chips import Chip
from .front_ends.doppler import Doppler
from .front_ends.fmcw import Fmcw
from .front_ends.guided import Guided
from .front_ends.images import Image
from .front_ends.plain_signal import Signal
from .front_ends.points import Points, outputs_points
from .front_ends.range_profile import RangeProfile
from .front_ends.sequence import Sequences
from .front_ends.signals import Echo
from .front_ends.values import PlainValues
from .losses import Loss
from .models.extra_trees import ExtraTrees
from .models.kernel import Kernel
from .models.linear import Linear
from .networks.autoencoder import Autoencoder
from .networks.dense import Dense
from .networks.echo_cnn import EchoCNN
from .networks.map_cnn import MapCNN
from .networks.own import OwnModule
from .networks.point_net import PointNet
from .networks.res_sexdsc import ResSeXDSC
from .networks.sequence_cnn import SequenceCNN
from .settings import Settings
from .trainer import Schedule

Table = dict[str, Any]

_BUILT_IN = Path(__file__).with_name("recipes")
_MAX_BYTES = 2**20
_MOST_PARENTS = 16
_KINDS_DIFFER = ("front_end", "model")  # tables whose keys depend on their `kind`


FrontEnd = (
    Chip | Guided | Echo | RangeProfile | Doppler | PlainValues | Sequences | Signal | Image | Points | Fmcw
)
Network = ResSeXDSC | Autoencoder | EchoCNN | MapCNN | SequenceCNN | PointNet | Dense | OwnModule
WithoutEpochs = Trees | ExtraTrees | Kernel | Linear
Family = Literal["linear", "kernel", "convolutions", "trees", "networks"]


class Data(Settings):
    # Shares are held out where the data names no validation rows, and where it has no split at all.
    validation_share: float = Field(default=VALIDATION_SHARE, gt=0, le=0.5)
    test_share: float = Field(default=TEST_SHARE, ge=0, le=0.4)
    folds: int | None = Field(default=None, ge=2, le=20)  # cross-validate, then train on validation rows too
    smote: bool = False
    label_column: str | int | None = None  # of a table, by name or by number from 1


class Ensemble(Settings):
    """The weighted sum of the members' logits."""

    kind: Literal["ensemble"]


class Auto(Settings):
    """Whichever model or ensemble does best in cross-validation."""

    kind: Literal["auto"]
    families: list[Family] = Field(default=list(get_args(Family)), min_length=1)


class _Training(Settings):
    features: Features = Features()
    loss: Loss = Loss()
    training: Schedule = Schedule()
    augment: Augment = Augment()


class Member(_Training):
    weight: float = Field(default=1.0, gt=0)
    front_end: Annotated[FrontEnd, Field(discriminator="kind")] | None = None  # else the recipe's own
    model: Annotated[Network | WithoutEpochs, Field(discriminator="kind")]


class Recipe(_Training):
    name: str
    data: Data = Data()
    # For `Reading.changed`. The model's input keeps it, so it is no part of a stored recipe.
    reading: dict[str, Any] = Field(default_factory=dict, exclude=True)
    front_end: Annotated[FrontEnd | AutomaticInput, Field(discriminator="kind")]
    model: Annotated[Network | WithoutEpochs | Ensemble | Auto, Field(discriminator="kind")]
    members: list[Member] = Field(default=[], max_length=16)  # of an ensemble; or a network's teachers

    @model_validator(mode="after")
    def _tables_agree(self) -> "Recipe":
        kind = self.model.kind
        if isinstance(self.model, Trees) and (self.augment.active or self.training != Schedule()):
            raise ValueError("trees take no [training] or [augment]; set model.rounds or model.learning_rate")
        if isinstance(self.model, WithoutEpochs) and self.training != Schedule():
            raise ValueError(f"the model {kind} has no epochs, so it takes no [training]")
        if isinstance(self.model, Ensemble | Auto):
            for table, field in _Training.model_fields.items():
                if getattr(self, table) != field.default:
                    raise ValueError(
                        f"the model {kind} takes no [{table}], since each of its models has its own"
                    )
        if isinstance(self.model, Ensemble) and not self.members:
            raise ValueError("an ensemble needs [[members]]")
        if self.members and not isinstance(self.model, Ensemble | Network):
            raise ValueError(
                f"the model {kind} takes no [[members]]; they form an ensemble, or teach a network"
            )
        if self.members and self.augment.active:
            raise ValueError("a network that learns from [[members]] takes no [augment]; give it to them")
        if isinstance(self.model, Auto) and not self.data.folds:
            raise ValueError("the model auto needs data.folds")
        models: list[Recipe | Member] = [self, *self.members]
        for tables in models:
            front_end = tables.front_end or self.front_end
            pools_points = isinstance(tables.model, PointNet | OwnModule) and not tables.features.active
            if outputs_points(front_end) and not (pools_points or isinstance(tables.model, Ensemble | Auto)):
                raise ValueError(
                    "[features] and models other than point-net would depend on the order of the points; "
                    'set front_end.view = "statistics"'
                )
        if self.data.folds and isinstance(self.front_end, RangeProfile) and self.front_end.select:
            raise ValueError("front_end.select needs validation rows of its own; turn it off, or data.folds")
        return self

    def of_member(self, place: int) -> "Recipe":
        """`place` counts from one."""
        member = self.members[place - 1]
        tables = {name: table for name, table in member if name != "weight" and table}
        return self.model_copy(update={**tables, "name": f"{member.model.kind}{place}", "members": []})


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(
    source: str | Mapping[str, Any] | Recipe, overrides: Sequence[str | tuple[str, Any]] = ()
) -> Recipe:
    """A built-in recipe, a TOML file, or the tables of one.

    An override is text such as `training.epochs=10`, or a key and its value.
    """
    if isinstance(source, str):
        table = _read(source, Path(), _MOST_PARENTS)
    else:
        given = _table_of(source) if isinstance(source, Recipe) else _plain(source)
        table = _extended({"name": "custom", **given}, Path("recipe"), _MOST_PARENTS)
    for override in overrides:
        key, value = _parsed(override) if isinstance(override, str) else override
        table = _merged(table, _override(key, _plain(value), table))
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        # A misspelt key explains the missing one that comes with it.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        name = source if isinstance(source, str) else table["name"]
        raise InputError(f"recipe {name}: {_explain(dict(first), table)}") from None


def recipe_text(recipe: Recipe) -> str:
    """TOML with every key that applies, which gives the same recipe wherever on this machine it lies."""
    table = _table_of(recipe)
    _place_files(table, Path.cwd())
    models: list[Recipe | Member] = [recipe, *recipe.members]
    for written, tables in zip([table, *table["members"]], models, strict=True):
        unused = ("loss", "training", "augment") if not isinstance(tables.model, Network) else ()
        for name in ("features", *unused):
            if getattr(tables, name) == _Training.model_fields[name].default:
                del written[name]
    return tomli_w.dumps({key: part for key, part in table.items() if part and key != "name"})


def _table_of(recipe: Recipe) -> Table:
    table = recipe.model_dump(mode="json", exclude_none=True)
    table["reading"] = dict(recipe.reading)
    if isinstance(recipe.model, OwnModule):
        table["model"]["source"] = recipe.model.source
    return table


def _plain(value: Any) -> Any:
    """A value from Python, in the types that TOML would have given."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _place_files(table: Table, folder: Path) -> None:
    """Files that a recipe names lie beside it, wherever the command is run."""
    for section, key, mark in (("model", "source", ".py:"), ("reading", "cfg", "")):
        part = table.get(section)
        if isinstance(part, dict) and isinstance(part.get(key), str | Path) and mark in str(part[key]):
            part[key] = str(folder / part[key])


def _read(name: str, folder: Path, parents_left: int) -> Table:
    built_in = name.strip().lower().replace("_", "-")
    is_built_in = name == built_in or not (folder / name).is_file()
    path = _BUILT_IN / f"{built_in}.toml" if is_built_in and built_in in built_in_recipes() else folder / name
    if not path.is_file():
        raise InputError(
            f"{path}: no such recipe; give a TOML file or one of {', '.join(built_in_recipes())}"
        )
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: is larger than a recipe can be (1 MiB)")
    try:
        table = {"name": path.stem, **tomli.loads(path.read_text(encoding="utf-8-sig"))}
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a TOML file in UTF-8 ({error})") from None
    return _extended(table, path, parents_left)


def _extended(table: Table, path: Path, parents_left: int) -> Table:
    """The table of the recipe at `path`, laid over the one that it `extends`."""
    _place_files(table, path.parent)
    if (parent := table.pop("extends", None)) is None:
        return table
    if not parents_left:
        raise InputError(f"{path}: its chain of `extends` never ends")
    return _merged(_read(str(parent), path.parent, parents_left - 1), table)


def _merged(base: Table, changes: Table) -> Table:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        both_tables = isinstance(old, dict) and isinstance(value, dict)
        if both_tables and (key not in _KINDS_DIFFER or value.get("kind") in (None, base[key].get("kind"))):
            value = _merged(base[key], value)
        merged[key] = value
    return merged


def _parsed(text: str) -> tuple[str, Any]:
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"{option('settings')} {text}: write KEY=VALUE, such as training.epochs=10")
    return key, _value(written)


def _override(key: str, value: Any, table: Table) -> Table:
    keys = list(_keys(Recipe, table))
    if f"{key}.kind" in keys and not isinstance(value, dict):
        key += ".kind"
    elif key not in Recipe.model_fields or not isinstance(value, dict):
        meant = [known for known in keys if known.partition(".")[2] == key]
        # The keys that [features] shares with another table are that one's.
        meant = [known for known in meant if not known.startswith("features.")] or meant
        key = meant[0] if len(meant) == 1 else key
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def _value(written: str) -> Any:
    """TOML, except that words need no quotes, which the shell would eat."""
    try:
        return tomli.loads(f"value = {written}")["value"]
    except tomli.TOMLDecodeError:
        if "," in written or written.startswith("["):
            return [_value(item.strip()) for item in written.strip("[]").split(",")]
        return {"true": True, "false": False}.get(written.lower(), written)


def _keys(settings: type[Settings], table: Any) -> Iterator[str]:
    """Every dotted key that applies, given the kinds that `table` has chosen."""
    for name, field in settings.model_fields.items():
        choices = [
            choice
            for choice in get_args(field.annotation) or [field.annotation]
            if type(choice) is type(Settings) and get_origin(field.annotation) is not list
        ]
        part = table.get(name) if isinstance(table, dict) else None
        if not choices:
            yield name
        for choice in choices:
            kind = part.get("kind") if isinstance(part, dict) else None
            if len(choices) == 1 or kind in get_args(choice.model_fields["kind"].annotation):
                yield from (f"{name}.{key}" for key in _keys(choice, part))


def _explain(fault: dict[str, Any], table: Table) -> str:
    place = [str(part) for part in fault["loc"]]
    within = 2 * (place[:1] == ["members"])
    if place[within:] and place[within] in _KINDS_DIFFER:
        del place[within + 1 : within + 2]  # pydantic puts the kind there
    key = ".".join(place)
    if fault["type"] == "extra_forbidden":
        if isinstance(fault["input"], dict) and fault["input"]:
            key += f".{next(iter(fault['input']))}"
        return f"unknown key {key}{_suggestion(key, ['extends', *_KINDS_DIFFER, *_keys(Recipe, table)])}"
    if fault["type"] == "missing" and key in _KINDS_DIFFER:
        return f'has no [{key}]; add one, or begin with a line such as extends = "sar"'
    message = fault["msg"].removeprefix("Value error, ")
    given = "" if isinstance(fault["input"], dict) else f", not {fault['input']!r}"
    return f"{key}: {message[0].lower()}{message[1:]}{given}" if key else message


def _suggestion(key: str, known: list[str]) -> str:
    def likeness(candidate: str) -> tuple[float, float]:
        whole, last = (
            difflib.SequenceMatcher(None, a.lower(), b).ratio()
            for a, b in ((key, candidate), (key.rpartition(".")[2], candidate.rpartition(".")[2]))
        )
        return last + whole / 2, last

    nearest = max(known, key=likeness)
    if likeness(nearest)[1] >= 0.6:
        return f"; did you mean {nearest}?"
    siblings = [other for other in known if other.partition(".")[0] == key.partition(".")[0]]
    return f"; there are {', '.join(siblings or dict.fromkeys(other.partition('.')[0] for other in known))}"
