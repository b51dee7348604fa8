"""A recipe's [augment] table."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ..settings import Settings

Depression = Annotated[float, Field(ge=5, le=75)]
Direction = Literal["up", "down", "left", "right"]

CHIP_KEYS = ("shift_px", "rotate_deg", "mirror", "speckle", "glint", "new_scene")


class Augment(Settings):
    # Chips
    shift_px: int = Field(default=0, ge=0)
    shifts: Literal["even", "mostly-small"] = "even"
    rotate_deg: float = Field(default=0.0, ge=0, le=180)
    mirror: bool = False  # across the beam
    speckle: float = Field(default=0.0, ge=0, le=2)  # the largest spread of a pixel's log gain
    glint: float = Field(default=0.0, ge=0, le=2)  # the same, of patches the size of a few scatterers
    shadow: Direction | Literal["auto"] = "auto"
    new_scene: float = Field(default=0.0, ge=0, le=1)  # the share of chips to which the next five apply
    depression_deg: Depression = 17.0  # of the recordings
    look_deg: list[Depression] = Field(default=[12.0, 50.0], min_length=2, max_length=2)
    height_px: float = Field(default=12.0, ge=0, le=1024)  # of the objects
    swap_clutter: bool = True
    clutter_gain_db: float = Field(default=6.0, ge=0, le=40)
    # Signals
    phase: bool = False  # turns I/Q samples by a random angle; real ones stay as they are
    range_cells: float = Field(default=0.0, ge=0, le=65_536)
    noise: float = Field(default=0.0, ge=0, le=10)  # the most, as a share of the sample's own amplitude

    @model_validator(mode="before")
    @classmethod
    def _false_is_none(cls, table: Any) -> Any:
        return {} if table is False else table

    @property
    def active(self) -> bool:
        return any(getattr(self, key) for key in (*CHIP_KEYS, "phase", "range_cells", "noise"))
