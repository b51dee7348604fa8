"""The forms in which the Python interface takes a recipe and its settings."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..system.errors import InputError
from ..system.spelling import command, option
from ..train.networks.own import Maker, OwnModule, name_of
from ..train.recipe import Recipe, load_recipe
from .arguments import READING_KEYWORDS, PathArgument, listed, path_of

RecipeArgument = PathArgument | Mapping[str, Any] | Recipe | Maker
SettingsArgument = Mapping[str, Any] | str | Iterable[str] | None  # or as typed: "training.epochs=10"

# A module that stands for the whole recipe was written for the samples as they are.
_AROUND_A_MODULE = {
    "extends": "tabular",
    "front_end": {"standardise": False},
    "training": {"learning_rate": 3e-3},
}
_LATER_KEYWORDS = ("board", "max_drop", "unknown")


def recipe_of(given: RecipeArgument, settings: SettingsArgument = None, /, **keywords: Any) -> Recipe:
    """Keywords are settings too, or reading options. `model` may be a torch module, or what makes one."""
    maker = keywords.pop("model") if callable(keywords.get("model")) else None
    if callable(given):
        if maker is not None:
            raise InputError(f"the recipe is a module already, so {option('model')} does not apply")
        maker, given = given, {**_AROUND_A_MODULE, "name": name_of(given)}
    elif isinstance(given, os.PathLike):
        given = str(path_of(given, "recipe"))
    elif not isinstance(given, str | Mapping | Recipe):
        raise InputError(
            f"{option('recipe')} must be a name, a TOML file, a dict or a torch module, "
            f"not of type {type(given).__name__}"
        )
    own = [] if maker is None else [("model", {"kind": "module", "source": f"python:{name_of(maker)}"})]
    overrides = [*own, *_overrides(settings, keywords)]
    if isinstance(given, Recipe) and not overrides:
        return given
    recipe = load_recipe(given, overrides)
    if maker is None or not isinstance(recipe.model, OwnModule):
        return recipe
    return recipe.model_copy(update={"model": recipe.model.made_by(maker)})


def _overrides(settings: SettingsArgument, keywords: dict[str, Any]) -> list[str | tuple[str, Any]]:
    """A kind of front end or model comes before the settings whose names depend on it."""
    kinds = [(name, keywords.pop(name)) for name in ("front_end", "model") if keywords.get(name) is not None]
    given = {name: value for name, value in keywords.items() if value is not None}
    if later := next((name for name in _LATER_KEYWORDS if name in given), None):
        raise InputError(
            f"{option(later)} has no say in training; give it to {command('export')} or {command('build')}"
        )
    reading = {name: given.pop(name) for name in READING_KEYWORDS if name in given}
    changes: list[str | tuple[str, Any]] = []
    changes += settings.items() if isinstance(settings, Mapping) else listed(settings)
    return [*kinds, *changes, *given.items(), *([("reading", reading)] if reading else [])]
