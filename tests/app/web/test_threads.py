"""Staff find the conversations that need a person, and answer them, from an inbox that has only the database."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from openai_server import call
from photos import attached, linked, png, words
from till import refund

from signoff.app.web import create_app
from signoff.approvals import Gate, Inbox
from signoff.approvals.tokens import Approvers
from signoff.tools import HandOff

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def app(agent, db):
    with Inbox(db) as inbox:
        yield create_app(inbox)


@pytest.fixture
def hand_off(agent, till, server):
    @till.tools.register(effect="read")
    def transfer():
        """Get a person."""
        return HandOff(f"Upset {MARKUP}")

    def hand_off(thread_id="t", message="A person, please"):
        server.script(call("transfer"))
        agent.run(message, thread_id=thread_id, user="alice")

    return hand_off


def listed(visitor):
    return [link for link in visitor.open("/threads").links if link.startswith("/threads/")]


def press(visitor, path, verb, text=""):
    return visitor.submit(visitor.open(path), path, {"verb": verb, "text": text})


def test_a_person_takes_a_listed_thread_answers_and_hands_it_back(agent, server, hand_off, sign_in):
    bob = sign_in("bob")
    hand_off(message=MARKUP)
    server.script("Someone will come.")
    agent.run("Hello?", thread_id="t", user="alice")
    [path] = listed(bob)
    for page in (bob.open("/threads"), bob.open(path)):
        assert f"Upset {MARKUP}" in page.text and page.tags.count("script") == 1

    assert "Bob here." in press(bob, path, "take-over", "Bob here.").text
    assert agent.run("It leaks", thread_id="t", user="alice").status == "handoff"
    assert "It leaks" in bob.open("/threads").text
    assert press(bob, path, "say", " ").status == 422
    press(bob, path, "hand-back", "A new one is on its way.")
    assert (listed(bob), agent.resume("t").status) == ([], "done")
    staffs = [entry["text"] for entry in agent.transcript("t") if entry["from"] == "staff"]
    assert staffs == ["Bob here.", "A new one is on its way."]


def test_a_thread_is_not_handed_back_over_a_message_that_nobody_read(agent, hand_off, sign_in):
    hand_off()
    bob = sign_in("bob")
    page = press(bob, "/threads/t", "take-over")
    agent.run("My card was stolen", thread_id="t", user="alice")
    page = bob.submit(page, "/threads/t", {"verb": "hand-back", "text": "Goodbye."})
    assert (page.status, "stolen" in page.text, listed(bob)) == (409, True, ["/threads/t"])
    bob.submit(page, "/threads/t", {"verb": "hand-back"})
    assert (listed(bob), agent.transcript("t")[-1]["text"]) == ([], "Goodbye.")


@pytest.mark.parametrize("verb", ["take-over", "say", "hand-back"])
def test_an_old_page_does_nothing_to_a_thread_that_a_colleague_has_taken_since(agent, hand_off, sign_in, verb):
    hand_off()
    bob = sign_in("bob")
    page = bob.open("/threads/t")
    agent.take_over("t", by="carol")
    page = bob.submit(page, "/threads/t", {"verb": verb, "text": "Bob here."})
    assert (page.status, "carol" in page.text, len(agent.transcript("t"))) == (409, True, 2)
    assert bob.submit(page, "/threads/t", {"verb": verb}).status == 200
    assert agent.transcript("t")[-1]["text"] == "Bob here."


def test_any_thread_id_has_an_address(hand_off, app, approvers, listen):
    ids = ["a/b?c#d", "..", "50%2F", "对话 1"]
    for thread_id in ids:
        hand_off(thread_id, f"In {thread_id}.")
    url, bearer = listen(app), {"Authorization": f"Bearer {approvers.add('bob')}"}
    paths = re.findall(r'href="(/threads/[^"]+)"', requests.get(f"{url}/threads", headers=bearer, timeout=30).text)
    for thread_id, path in zip(ids, paths, strict=True):
        assert f"In {thread_id}." in requests.get(url + path, headers=bearer, timeout=30).text


def test_an_approver_asks_the_customer_and_sees_the_photo_and_a_link_only_as_a_link(agent, ask, sign_in):
    action, bob = ask(thread_id="t"), sign_in("bob")
    case, link = f"/actions/{action.id}", "https://pictures.invalid/kettle.jpg"
    assert "A photo, please?" in bob.submit(bob.open(case), "/ask", {"text": "A photo, please?"}).text
    assert agent.run([words("Here"), attached(png()), linked(link)], thread_id="t", user="alice").status == "waiting"
    for path in (case, f"{case}/thread"):
        page = bob.open(path)
        [photo] = {each for each in page.links if "/pictures/" in each}
        assert (bob.get(photo).content, bob.get(photo).headers["content-type"]) == (png(), "image/png")
        assert f'href="{link}"' in bob.get(path).text and f'src="{link}"' not in bob.get(path).text
        assert bob.get(photo[:-1] + "1").status_code == bob.get(photo[:-1] + "2").status_code == 404


@pytest.mark.parametrize("on_case", [False, True])
def test_a_form_that_is_posted_several_times_at_once_writes_to_the_customer_once(agent, ask, sign_in, on_case):
    action, bob = ask(thread_id="t"), sign_in("bob")
    path, ending = (f"/actions/{action.id}", "/ask") if on_case else ("/threads/t", "/threads/t")
    for times in (1, 2):
        page = bob.open(path)
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(bob.submit, [page] * 4, [ending] * 4, [{"text": "Is it broken?"}] * 4)
        assert {(answer.status, answer.form(ending)[1]["text"]) for answer in answers} == {(200, "")}
        assert [entry["text"] for entry in agent.transcript("t")].count("Is it broken?") == times


def test_the_same_words_from_an_old_page_are_sent_again_once_the_customer_has_written(agent, hand_off, sign_in):
    hand_off()
    bob = sign_in("bob")
    page = press(bob, "/threads/t", "take-over")
    for question in ("Is that all of it?", "To my card?"):
        agent.run(question, thread_id="t", user="alice")
        bob.submit(page, "/threads/t", {"text": "Yes."})
    assert [entry["text"] for entry in agent.transcript("t")[-3:]] == ["Yes.", "To my card?", "Yes."]


def test_no_question_goes_out_about_an_action_that_was_decided_meanwhile(agent, ask, sign_in):
    action, bob = ask(thread_id="t"), sign_in("bob")
    page = bob.open(f"/actions/{action.id}")
    agent.inbox.reject(action.id, by="carol")
    page = bob.submit(page, "/ask", {"text": "A photo, please?"})
    assert (page.status, page.form("/ask")[1]["text"]) == (409, "A photo, please?")
    assert "goes on waiting" not in page.text
    assert "staff" not in [entry["from"] for entry in agent.transcript("t")]


def test_the_address_that_a_question_leaves_in_the_bar_leads_to_the_case(ask, sign_in):
    case, bob = f"/actions/{ask().id}", sign_in("bob")
    answered = bob.submit(bob.open(case), "/ask", {"text": "A photo, please?"})
    assert bob.open(answered.url).url.path == case


def test_asking_the_customer_in_the_middle_of_an_edit_leads_back_to_the_edit(ask, sign_in):
    action, bob = ask(), sign_in("bob")
    page = bob.submit(bob.open(f"/actions/{action.id}/edit"), "/ask", {"text": "Would 20.00 do?"})
    assert page.form("/edit") and not page.form("/approve")


@pytest.mark.parametrize("on_case", [False, True])
def test_words_for_the_customer_outlast_the_session(agent, ask, sign_in, approvers, on_case):
    action, bob = ask(thread_id="t"), sign_in("bob")
    path, ending = (f"/actions/{action.id}", "/ask") if on_case else ("/threads/t", "/threads/t")
    page = bob.open(path)
    bob.cookies.delete("signoff_session")
    page = bob.submit(page, ending, {"text": "Is it broken?"})
    page = bob.submit(page, "/sign-in", {"token": approvers.add("carol")})
    assert agent.transcript("t")[-1]["from"] == "action"
    bob.submit(page, ending)
    assert agent.transcript("t")[-1]["text"] == "Is it broken?"


def test_the_case_shows_the_customers_news_however_much_was_said_after_it(agent, ask, sign_in):
    action = ask(thread_id="t")
    agent.run("My card was stolen", thread_id="t", user="alice")
    for number in range(45):
        agent.say("t", f"Note {number}", by="carol")
    assert "My card was stolen" in sign_in("bob").open(f"/actions/{action.id}").text


def test_threads_follow_the_inboxs_access_rules(agent, app, hand_off, sign_in, visit):
    hand_off(message=[attached(png())])
    auditor, outsider = sign_in("eve", read_only=True), sign_in("olga", agents=["other"])
    assert listed(auditor) == ["/threads/t"] and auditor.open("/threads/t").form("/threads/t") is None
    assert listed(outsider) == []
    for path in ("/threads/t", "/threads/t/pictures/0/0"):
        assert (auditor.get(path).status_code, outsider.get(path).status_code) == (200, 404)
        assert visit(app).get(path).url.path == "/sign-in"
    for visitor, status in ((auditor, 403), (outsider, 404)):
        _, signed = visitor.open("/").form("/sign-out")
        for verb in ("say", "take-over", "hand-back"):
            assert visitor.post("/threads/t", data={**signed, "verb": verb, "text": "Hi"}).status_code == status
    assert sign_in("bob").post("/threads/t", data={"text": "No token"}).status_code == 403
    assert [entry["from"] for entry in agent.transcript("t")] == ["customer", "agent"]


def test_a_gates_action_does_not_lead_into_an_agents_thread_of_the_same_name(agent, till, db, hand_off, sign_in):
    hand_off()
    with Gate(till.tools, db=db) as gate:
        action = gate.call("refund_order", refund().arguments, key="1", user="mallory", thread_id="t").action
    bob = sign_in("bob")
    page = bob.open(f"/actions/{action.id}")
    assert page.form("/ask") is None
    assert bob.post(f"/actions/{action.id}/ask", data={**page.form("/approve")[1], "text": "Hi"}).status_code == 404


def test_long_lists_and_long_threads_come_in_pages_on_either_database(
    agent_for, till, server, any_db, visit, monkeypatch
):
    monkeypatch.setattr("signoff.app.web.pages.threads.PAGE", 2)
    monkeypatch.setattr("signoff.graph.state.handoffs.PAGE_SPAN", 3)
    agent = agent_for(till.tools, db=any_db)
    server.respond = lambda request: "Hello."
    for thread_id in "abc":
        agent.run("First words", thread_id=thread_id)
        agent.take_over(thread_id, by="bob")
    for number in range(3):
        agent.say("c", f"Note {number}", by="bob")
    token = Approvers(agent.inbox.database).add("bob")
    bob = visit(create_app(agent.inbox), headers={"Authorization": f"Bearer {token}"})
    assert listed(bob) == ["/threads/a", "/threads/b"] and "/threads/c" in bob.open("/threads?skip=2").links
    latest = bob.open("/threads/c")
    earlier = bob.open(next(link for link in latest.links if "before=" in link))
    assert [("First words" in page.text, "Note 0" in page.text) for page in (earlier, latest)] == [
        (True, False),
        (False, True),
    ]
