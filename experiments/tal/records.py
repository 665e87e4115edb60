"""What a finished behaviour run stores for `predict`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from dyadscope import limits
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.preparation import MOST_POOLED
from dyadscope.people import TrainedOn
from dyadscope.timegrid import TimeGrid

_NEEDED = {"pyramid": {"width", "levels", "jitter", "refine"}, "paper": {"regression"}}
_NEEDED_BY_BACKBONE = {"backbone", "jitter", "refine"}


class Architecture(BaseModel, extra="forbid"):
    """The arguments of `build_network`."""

    kind: Literal["pyramid", "paper"]
    channels: int = Field(gt=0, le=limits.CHANNELS)
    behaviours: int = Field(gt=0)
    backbone: dict[str, Any] | None = None
    width: int | None = Field(None, gt=0, le=limits.CHANNELS, multiple_of=4)
    levels: int | None = Field(None, gt=0, le=16)
    jitter: float | None = None
    refine: bool | None = None
    regression: bool | None = None
    cant_tell: bool | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _has_its_sizes(self) -> Self:
        needed = _NEEDED_BY_BACKBONE if self.backbone else _NEEDED[self.kind]
        if self.arguments.keys() - {"cant_tell"} != {"kind", "channels", "behaviours", *needed}:
            raise ValueError(f"this network takes {', '.join(sorted(needed))}")
        return self


class Model(BaseModel):
    name: str  # of its fit
    behaviours: list[str]
    architecture: Architecture


class Decoder(BaseModel):
    decoding: Decoding
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]]
    points: list[str]
    rivals: dict[str, list[str]]  # what each behaviour cannot overlap
    filling: list[list[str]] = []  # groups of which exactly one holds at each moment


class Record(BaseModel):
    """`predictor` in run.json."""

    simulated: bool
    grids: list[TimeGrid] = Field(min_length=1)  # of the stored features, the commonest first
    pool: int = Field(gt=0, le=MOST_POOLED)
    models: list[Model] = Field(min_length=1)
    decoder: Decoder = Field(alias="coder")
    features: dict[str, Any] | None  # how they were made, if that is known
    trained_on: TrainedOn | None = None  # without it, the names are in splits.csv

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        labels = {label for model in self.models for label in model.behaviours}
        if not labels == self.decoder.thresholds.keys() >= set(self.decoder.points):
            raise ValueError("the models and the thresholds are for different behaviours")
        if any(len(model.behaviours) != model.architecture.behaviours for model in self.models):
            raise ValueError("a model has another number of behaviours than its network")
        return self
