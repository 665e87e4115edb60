"""What a gaze run stores: each split's outcome, and all that `predict` needs."""

from typing import Annotated, Any, NotRequired, Self

from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from dyadscope import limits
from dyadscope.gaze.evaluation.eligibility import Eligibility
from dyadscope.gaze.evaluation.voting import Vote
from dyadscope.gaze.preprocessing.encoding import Encoding
from dyadscope.gaze.preprocessing.windows import WIDEST
from dyadscope.gaze.study import Case
from dyadscope.io.records import parse_record
from dyadscope.io.text import read_json
from dyadscope.people import TrainedOn
from dyadscope.runs import Run

OUTCOME = "outcome.json"  # exists once the split is finished

Probabilities = dict[str, Annotated[float, Field(ge=0, le=1)]]  # by participant
Slope = Annotated[float, Field(gt=0, allow_inf_nan=False)]  # of the calibration


class Attention(TypedDict):
    position: list[float]
    kinds: dict[str, tuple[float, float]]  # the share of attention, and the share of time


class ShuffledOutcome(TypedDict):
    models: dict[str, Probabilities]  # for the test people


class Outcome(ShuffledOutcome):
    """One split's results with the true labels."""

    encoding: dict[str, Any]
    slope: Slope
    labels: dict[str, bool]
    families: dict[str, str]
    subjects: NotRequired[dict[str, str]]
    validation: Probabilities
    confounds: dict[str, Probabilities]
    by_seconds: dict[str, Probabilities]
    attention: Attention


def read_outcome(run: Run, fit: str, shuffled: bool = False) -> Outcome:
    """A split's outcome. With `shuffled` labels, it has only `models`."""
    path = run.fit_folder(fit) / OUTCOME
    return parse_record(ShuffledOutcome if shuffled else Outcome, read_json(path), path)  # type: ignore[return-value]


class GRUSizes(BaseModel, extra="forbid"):
    hidden: int = Field(gt=0, le=limits.CHANNELS)
    layers: int = Field(gt=0, le=limits.DEPTH)
    transitions: bool
    bfloat16: bool


class OwnBackbone(BaseModel, extra="forbid"):
    backbone: dict[str, Any]


class Fit(BaseModel):
    """One split's model."""

    name: str
    encoding: Encoding
    slope: Slope


class CaseModels(BaseModel):
    case: Case
    fits: list[Fit] = Field(min_length=1)


class Record(BaseModel):
    """`predictor` in run.json."""

    network: GRUSizes | OwnBackbone
    window_steps: int = Field(ge=2, le=WIDEST)
    vote: Vote
    vote_stride: int = Field(ge=1)
    setup: dict[str, Any]  # what study.yaml says of reading the files
    shared_calibration: bool = False
    simulated: bool
    eligibility: Eligibility
    cases: list[CaseModels] = Field(min_length=1)
    trained_on: dict[str, TrainedOn] | None = None  # by case; without it, the names are in splits.csv

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if any(fit.encoding.inputs != self.eligibility.inputs for one in self.cases for fit in one.fits):
            raise ValueError("its models read different inputs")
        if self.trained_on is not None and self.trained_on.keys() != {one.case.name for one in self.cases}:
            raise ValueError("trained_on is not for these cases")
        return self
