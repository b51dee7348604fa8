"""The recipe that a command's arguments describe."""

from typing import TYPE_CHECKING

from .reading import ReadingOptions

if TYPE_CHECKING:
    from ..train.recipe import Recipe


def chosen_recipe(
    name: str, overrides: list[str] | None, label_column: str | None, reading: ReadingOptions
) -> "Recipe":
    from ..train.recipe import load_recipe

    recipe = load_recipe(name, overrides or ())
    given = {key: value for key, value in reading.items() if value is not None}
    data = recipe.data.model_copy(update={"label_column": label_column or recipe.data.label_column})
    return recipe.model_copy(update={"reading": {**recipe.reading, **given}, "data": data})
