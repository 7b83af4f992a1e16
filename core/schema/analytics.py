"""What /stats and /experiments take and give."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from polyrec.core.schema.lists import MAX_LAMBDA, ListOptions
from polyrec.core.schema.values import Body, Name

MAX_VARIANTS = 8
MAX_PLACEMENTS = 50
MAX_NEW_ITEMS = 50
VARIANT_OPTIONS = ("novelty", "include_seen", "exclude", "filter", "boost", "pin", "max_per", "only_seen", "explore")
_EXAMPLE: dict[str, Any] = {
    "name": "against-bestsellers",
    "placements": ["home"],
    "metric": "revenue_per_user",
    "variants": [{"name": "bestsellers", "strategy": "popular"}, {"name": "personal"}],
}

Dimension = Literal["placement", "strategy", "model_version", "variant"]
Metric = Literal["click_through", "clicks_per_user", "conversion", "revenue_per_user"]
Figure = Literal[Metric, "credited_conversion"]
# These count all that a user did. The other figures count only what was credited to a list.
OUTCOMES: tuple[Metric, ...] = ("conversion", "revenue_per_user")
Verdict = Literal["control", "too_early", "undecided", "better", "worse", "skewed"]


class StatsRow(BaseModel):
    """One step of time. Of the five labels, only those that `by` names are present."""

    time: datetime = Field(description="The start of the step, in UTC")
    placement: str | None = None
    strategy: str | None = None
    model_version: str | None = None
    experiment: str | None = None
    variant: str | None = None
    requests: int = Field(description="Lists served, previews aside")
    history: int = Field(description="Lists of this strategy; so are cold_start and popular")
    cold_start: int
    popular: int
    degraded: int
    clicked_lists: int = Field(description="Lists that led to at least one event")
    clicks: int = Field(description="Events that these lists led to, but for dislikes and types of weight 0")
    purchases: int = Field(description="Those of the clicks that are purchases: credit, and not lift")
    revenue: float = Field(description="The value of those purchases")
    items_shown: int = Field(description="The places in the lists")
    new_items_shown: int = Field(description="Places that went to items added since the catalogue's first load")
    new_item_clicks: int
    new_item_purchases: int
    click_through: float | None = Field(description="clicked_lists / requests")
    latency_p50_ms: float | None
    latency_p95_ms: float | None
    latency_p99_ms: float | None
    distinct_items: int
    coverage: float | None = Field(description="distinct_items / the items listed now")


class NewItemFigures(BaseModel):
    item_id: str
    title: str | None
    shown: int
    clicks: int
    purchases: int


class NewItemsSummary(BaseModel):
    """The listed items that were added since the catalogue's first load, over their whole life."""

    listed: int
    never_shown: int
    newest: list[NewItemFigures] = Field(description=f"Up to {MAX_NEW_ITEMS}, newest first")


class StatsReply(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    start: datetime = Field(alias="from")
    end: datetime = Field(alias="to")
    step_seconds: int
    by: Dimension | None
    rows: list[StatsRow] = Field(description="Oldest first; steps without traffic are there too")
    totals: list[StatsRow] = Field(description="The whole range as one step: a row for each value of `by`")
    new_items: NewItemsSummary


class Variant(Body):
    """What differs for the users of one variant. A value given in a request wins over it."""

    name: Name
    weight: float = Field(1, ge=0.001, le=1000, description="Its share of users, relative to the other weights")
    model_version: Name | None = Field(None, description="Null follows the live model")
    diversity: float | None = Field(None, alias="lambda", ge=0, le=MAX_LAMBDA)
    options: dict[str, Any] = Field({}, description=f"Defaults for the body fields {', '.join(VARIANT_OPTIONS)}")
    strategy: Literal["popular"] | None = Field(None, description="`popular` gives bestsellers, whoever asks")
    holdout: bool = Field(False, description="Gives no list, so that the site can show its own or nothing")

    @field_validator("options")
    @classmethod
    def _are_list_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        if not options.keys() <= set(VARIANT_OPTIONS):
            raise ValueError(f"a variant can set only {', '.join(VARIANT_OPTIONS)}")
        ListOptions.model_validate(options)
        return options


class NewExperiment(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    name: Name
    variants: Annotated[list[Variant], Field(min_length=2, max_length=MAX_VARIANTS)] = Field(
        description="The first is the control"
    )
    placements: list[Name] = Field([], max_length=MAX_PLACEMENTS, description="Empty means every placement")
    metric: Metric = Field("click_through", description="Decides the verdict. With a hold-out, conversion by default")

    @model_validator(mode="after")
    def _judges_a_holdout_by_outcome(self) -> Self:
        if "metric" not in self.model_fields_set and any(variant.holdout for variant in self.variants):
            self.metric = "conversion"
        return self

    @field_validator("variants")
    @classmethod
    def _have_distinct_names(cls, variants: list[Variant]) -> list[Variant]:
        if len({variant.name for variant in variants}) < len(variants):
            raise ValueError("give each variant a name of its own")
        return variants


class Experiment(NewExperiment):
    started_at: datetime
    stopped_at: datetime | None = None
    stop_reason: str | None = Field(None, description="Present if a change of the live model stopped it")


class FigureEstimate(BaseModel):
    """A mean over users. Bounds are of 95% intervals that hold however often they are looked at."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = Field(None, description="Over the control: 0.2 is 20% more")
    lift_low: float | None = None
    lift_high: float | None = None


class VariantResult(BaseModel):
    variant: str
    users: int
    share: float | None = Field(description="Of the experiment's users")
    expected_share: float
    lists: int
    metrics: dict[Figure, FigureEstimate]
    models: dict[str, int] = Field({}, description="How many of its lists each model version made")
    overridden: dict[str, int] = Field({}, description="How many of its requests set each tested field themselves")
    empty_lists: int = 0
    crossed_users: int = Field(0, description="Its users who met another variant later, under another id")
    verdict: Verdict = Field(description="Against the control, on the experiment's metric")


class SplitCheck(BaseModel):
    skewed: bool = Field(description="The variants' sizes do not fit their weights, so the results cannot be trusted")
    p_value: float


class ExperimentReport(Experiment):
    running: bool
    summary: str = Field(description="The state of the evidence, in a sentence")
    warnings: list[str] = Field([], description="What keeps the experiment from meaning what it says")
    split: SplitCheck
    results: list[VariantResult]


class ExperimentsReply(BaseModel):
    experiments: list[ExperimentReport] = Field(description="Newest first")
