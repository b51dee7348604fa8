"""What every table of a recipe has in common."""

from typing import Annotated, Any, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator

Share = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=1, le=4096)]


class Settings(BaseModel):
    # Strict, so that `epochs = true` or `epochs = "ten"` is an error and not a guess.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _lists_of_one(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        lists = {name for name, field in cls.model_fields.items() if get_origin(field.annotation) is list}
        return {k: [v] if k in lists and not isinstance(v, list) else v for k, v in table.items()}
