"""No hint makes pydantic run unbounded, and the tool still gets what pydantic itself would give it."""

import re
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Literal

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    create_model,
    model_validator,
)
from typing_extensions import TypeAliasType, TypedDict

from signoff.tools import ToolContext
from signoff.tools.errors import BadCall
from signoff.tools.signatures import bounds
from signoff.tools.spec import describe

# Python's `re` would take days over this text.
SLOW, LETTERS = r"^(a+)+$", "a" * 45 + "!"
Code = Annotated[str, Field(pattern=re.compile(SLOW))]


class Coded(BaseModel):
    code: Code | str


class Configured(BaseModel, regex_engine="python-re", str_to_upper=True):
    code: Annotated[str, Field(pattern=SLOW)] | str


class And(BaseModel):
    op: Literal["and"] = "and"
    terms: "list[Term]"


class Or(BaseModel):
    op: Literal["or"]
    terms: "list[Term]"

    @model_validator(mode="after")
    def unchanged(self):
        return self


@dataclass
class Not:
    terms: "list[Term]"
    negated: bool


class Renamed(BaseModel):
    op: Literal["xor"]
    size: int = Field(alias="n")

    @model_validator(mode="before")
    @classmethod
    def lower(cls, value):
        return value | {"op": value["op"].lower()} if isinstance(value, dict) and "op" in value else value


class Leaf(TypedDict, total=False):
    weight: float | int


Term = And | Or | Not | Renamed | Leaf | int
Json = TypeAliasType("Json", "dict[str, Json] | list[Json] | float | int | str | None")


class Left(BaseModel):
    next: "Left | Right | None" = None


class Right(BaseModel):
    next: "Left | Right | None" = None
    note: str = ""


def received(hint, sent):
    def receive(x):
        return x

    receive.__annotations__ = {"x": hint}
    spec = describe(receive)
    return spec.bind(spec.read({"x": sent}), ToolContext())()


def nested(depth, wrap, innermost):
    return wrap(nested(depth - 1, wrap, innermost)) if depth else innermost


@pytest.mark.parametrize(
    ("hint", "sent", "text"),
    [
        (Code | str, LETTERS, lambda value: value),
        (list[Coded], [{"code": LETTERS}], lambda value: value[0].code),
        (Configured, {"code": LETTERS}, lambda value: value.code.lower()),
        (dict[str, int] | dict[Code, str], {LETTERS: 1}, lambda value: next(iter(value))),
    ],
)
def test_a_pattern_that_backtracks_in_python_does_not_hold_up_a_union(hint, sent, text):
    assert text(received(hint, sent)) == LETTERS


def test_a_pattern_that_takes_too_long_refuses_the_call():
    with pytest.raises(BadCall, match="too long"):
        received(Annotated[str, Field(pattern=re.compile(r"^(a|aa)+$"))] | str, "a" * 80 + "!")


def test_a_deep_tree_is_read_if_tags_or_keys_tell_its_branches_apart():
    tree = nested(7, lambda term: {"op": "or", "terms": [{"negated": True, "terms": [term]}]}, 1)
    assert received(Term, tree) == nested(7, lambda term: Or(op="or", terms=[Not([term], negated=True)]), 1)


def test_a_deep_tree_with_countless_readings_is_refused():
    with pytest.raises(BadCall, match="too many ways"):
        received(Left, nested(30, lambda inner: {"next": inner}, None))


def test_a_slow_call_is_read_though_a_validator_copies_its_items_or_a_union_is_wide(monkeypatch):
    monkeypatch.setattr(bounds, "_SECONDS_FOR_READINGS", -1)
    copied = Annotated[Left | Right, BeforeValidator(dict)]
    assert received(list[copied], [{"note": "a"}] * 1000) == [Right(note="a")] * 1000
    models = [create_model(f"Model{number}", **{f"field{number}": (int, 0)}) for number in range(70)]
    assert received(reduce(or_, models), {"field3": 1}) == models[3](field3=1)


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (Term, {"terms": [1, {}, {"weight": 2}, {"op": "xor", "n": 1}, {"terms": [], "negated": False}]}),
        (Left, {"next": {"next": {"note": "deep"}}}),
        (Json, {"a": [1, 1.5, "1", None, {"b": []}]}),
        (Configured, {"code": "aa"}),
        (Annotated[str, StringConstraints(pattern=re.compile("^[a-z]+$"), to_upper=True)], "abc"),
        (Annotated[str, Field(pattern=re.compile("^a$", re.IGNORECASE)), AfterValidator(list)] | str, "A"),
        (Annotated[str, Field(pattern=re.compile(r"^\w$", re.ASCII)), AfterValidator(list)] | str, "é"),
    ],
)
def test_the_values_are_those_that_pydantic_gives(hint, sent):
    assert repr(received(hint, sent)) == repr(TypeAdapter(hint).validate_python(sent))
