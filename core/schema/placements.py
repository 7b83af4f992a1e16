"""Placements: the saved defaults and rules of a place where lists are shown."""

from typing import Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from polyrec.core.schema.batch import Lambda, OptionalCount, OptionalKind, Rules
from polyrec.core.schema.lists import ListSettings
from polyrec.core.schema.rules import Rule
from polyrec.core.schema.values import Body, Name
from polyrec.core.schema.work import check_work

EVERY_LIST = "*"
MAX_PLACEMENTS = 500


class Defaults(ListSettings):
    """What a list takes where neither the request nor the user's variant says otherwise."""

    n: OptionalCount = None
    diversity: Lambda = None
    kind: OptionalKind = None


class Placement(Body):
    name: Name = Field(description="What `*` saves holds for every list")
    public: bool = Field(False, description="Whether the public key may ask for its lists")
    defaults: Defaults = Defaults()
    rules: Rules = []
    revision: int | None = Field(
        None,
        ge=0,
        description="The revision that was edited, or 0 for a new name. A save is refused if another came between",
    )

    @field_validator("rules")
    @classmethod
    def _have_distinct_names(cls, rules: list[Rule]) -> list[Rule]:
        if len({rule.name for rule in rules}) < len(rules):
            raise ValueError("give each rule a name of its own")
        return rules

    @model_validator(mode="after")
    def _publishes_by_name(self) -> Self:
        if self.name == EVERY_LIST and (self.public or self.defaults.fields):
            raise ValueError("public and fields decide what anyone can read, so give them to a named placement, not *")
        return self

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        check_work(self.defaults, self.rules)
        return self

    def as_json(self) -> dict[str, Any]:
        """Only the defaults that were given, since any that is present outranks those of `*`."""
        given = self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        return {"name": self.name, "public": False, "defaults": {}, "rules": []} | given


class PlacementsReply(BaseModel):
    placements: list[Placement] = Field(description="By name")


class SavedPlacement(Placement):
    warnings: list[str] = Field([], description="Present when a part has no effect on the catalogue as it is now")


class RemovedReply(BaseModel):
    removed: str
