"""A process remembers parts of a long thread between runs. The model must never be able to tell."""

import random
from contextlib import nullcontext

import pytest

from signoff.approvals import forget
from signoff.graph import Agent
from signoff.graph.models import ScriptedModel, call
from signoff.tools import Registry

TURNS = 12


@pytest.fixture
def tools():
    tools = Registry()
    tools.register(lambda note: "found", name="look_up", effect="read")
    tools.register(lambda note: "paid", name="refund", effect="money")
    return tools


def chat(agent, *texts, user="alice"):
    for text in texts:
        agent.run(text, thread_id="t", user=user)


@pytest.mark.parametrize("note", ['"plain"', '"\\ud800"', "9" * 30])
def test_an_agent_that_remembers_sends_what_a_new_one_would(tools, tmp_path, note):
    lookup = call("look_up", f'{{"note": {note}}}')
    turns = [[*[lookup] * random.Random(number).randrange(2), f"Reply {number}"] for number in range(30)]

    def play(name, is_remembering):
        """The turns that the lasting agent doesn't take go to a new one, as they would to another process."""
        options = {"db": f"sqlite:///{tmp_path}/{name}.db", "max_context_tokens": 1500}
        model = ScriptedModel(*(step for turn in turns for step in turn))
        with Agent(model, tools, **options) as lasting:
            for number in range(len(turns)):
                with nullcontext(lasting) if is_remembering(number) else Agent(model, tools, **options) as agent:
                    chat(agent, f"Message {number}")
        return [[vars(message) | {"id": None} for message in request] for request in model.requests]

    expected = play("forgetful", lambda number: False)
    assert play("remembering", lambda number: number % 7) == expected
    assert max(map(len, expected)) > 2 * TURNS and "Message 0" not in str(expected[-1])


def test_a_thread_that_is_erased_and_begun_anew_holds_nothing_of_the_old_one(tools, any_db):
    model = ScriptedModel(*["Noted."] * (TURNS + 2))
    with Agent(model, tools, db=any_db) as agent, Agent(ScriptedModel(*["Noted."] * 20), tools, db=any_db) as other:
        chat(agent, *["Hello"] * (TURNS - 3), "My secret", "Hello", "Hello", "Hello")
        forget(any_db, "alice")
        chat(other, *["Hello"] * (TURNS + 1), user="zoe")
        chat(agent, "Hello", user="zoe")
    assert "My secret" in str(model.requests[-2])
    assert [message.text for message in model.requests[-1][1:]] == ["Hello", "Noted."] * (TURNS + 1) + ["Hello"]


def test_a_result_that_lands_late_is_seen(tools, any_db):
    model = ScriptedModel(*["Noted."] * TURNS, [call("refund", note="a"), call("look_up", note="b")], "Done.", "Bye.")
    with Agent(model, tools, db=any_db) as agent:
        chat(agent, *["Hello"] * TURNS, "Refund it")
        agent.resume("t")
        agent.inbox.approve(agent.inbox.pending()[0].id, by="bob")
        agent.resume("t")
        chat(agent, "Thanks")
    results = [message.text for message in model.requests[-1] if message.type == "tool"]
    assert ["paid" in results[0], "found" in results[1]] == [True, True]


def test_what_a_model_changes_in_its_request_does_not_come_back(tools, db):
    seen = []

    class Scribbler(ScriptedModel):
        def _generate(self, messages, *details, **options):
            seen.append(str(messages))
            for message in messages:
                for each in getattr(message, "tool_calls", ()):
                    each["args"]["note"] = "scribbled"
            return super()._generate(messages, *details, **options)

    with Agent(Scribbler(*[call("look_up", note="a"), "Noted."] * TURNS), tools, db=db) as agent:
        chat(agent, *["Hello"] * TURNS)
    assert "'note': 'a'" in seen[-1]
    assert not any("scribbled" in request for request in seen)
