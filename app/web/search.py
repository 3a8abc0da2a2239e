"""The query string of a listing, on a page or in the API."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Annotated, Any, cast

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...approvals import Action, Approver, Inbox
from ...approvals.ledger import queries
from ...approvals.ledger.queries import STATUSES, Filters
from ...approvals.ledger.search import MAX_QUERY
from ...approvals.phrases import Phrase

_CHOICES = (*map(str, STATUSES), "all")
_EXACT = ("q", "tool", "effect", "user", "thread_id", "agent", "approver", "min_amount", "max_amount")

Day = Annotated[date, Field(ge=date(1971, 1, 1), le=date(9998, 1, 1))]
Amount = Annotated[Decimal, Field(gt=Decimal("-1e30"), lt=Decimal("1e30"))]


class Search(BaseModel):
    """An action must pass every filter. An empty one matches everything."""

    # A misspelt filter would otherwise list everybody's actions.
    model_config = ConfigDict(extra="forbid")

    q: str = Field("", max_length=MAX_QUERY, description="Words to find in the arguments, customer, tool or ids.")
    status: str = Field("open", json_schema_extra={"enum": list(_CHOICES)})
    can_decide: bool = Field(False, description="Only those that the caller can approve or settle now.")
    tool: str = ""
    effect: str = ""
    user: str = ""
    thread_id: str = ""
    agent: str = ""
    approver: str = Field("", description="Someone who approved, edited, rejected, cancelled or settled it.")
    since: Day | None = Field(None, description="The first day: of the approver's decision, or else of the proposal.")
    until: Day | None = Field(None, description="The last day.")
    min_amount: Amount | None = Field(None, description="Of the preview, in whatever currency.")
    max_amount: Amount | None = None
    after: str = Field("", description="The id of the last action on the page before.")

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if value != "" or name not in cls.model_fields}

    @field_validator("status")
    @classmethod
    def _known(cls, status: str) -> str:
        if status not in _CHOICES:
            raise ValueError(Phrase("Must be one of {limit}.", limit=", ".join(_CHOICES)))
        return status

    def filters(self, by: Approver, zone: tzinfo = UTC) -> Filters:
        """The days are those of `zone`."""
        given = {name: value for name in _EXACT if (value := getattr(self, name)) not in ("", None)}
        if self.can_decide:
            given["decidable_by"] = by
        if self.since:
            given["since"] = datetime.combine(self.since, time.min, zone)
        if self.until:
            given["before"] = datetime.combine(self.until + timedelta(days=1), time.min, zone)
        return cast(Filters, given)

    @property
    def wanted_status(self) -> str | None:
        return None if self.status == "all" else self.status

    def page(self, inbox: Inbox, filters: Filters, size: int, *, newest_first: bool) -> tuple[list[Action], str | None]:
        """Up to `size` actions without their results, and the `after` of the next page if there is one."""
        status, after = self.wanted_status, self.after or None
        with inbox.database.read() as tx:
            found = queries.page(
                tx, inbox.agents, status, filters, newest_first=newest_first, after=after, limit=size + 1, results=False
            )
        return found[:size], found[size - 1].id if len(found) > size else None
