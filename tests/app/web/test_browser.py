"""A person at a real browser, from the token to the shop's books."""

import re
from decimal import Decimal

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from till import ORDER, email, lookup, refund

from signoff.approvals import Rule
from signoff.approvals.worker import Worker


@pytest.fixture
def agent(agent_for, till):
    return agent_for(till.tools, policy={"send_email": Rule(approvals=2)})


@pytest.fixture
def page(browser, app, approvers, listen):
    """Signed in as bob. Afterwards, nothing may have been loaded from outside, blocked, or have thrown."""
    url, requested, errors = listen(app), [], []
    with browser.new_context(base_url=url, locale="en-GB", timezone_id="Asia/Shanghai") as context:
        page = context.new_page()
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        page.goto("/")
        page.get_by_label("Your token").fill(approvers.add("bob"))
        page.keyboard.press("Enter")
        expect(page.get_by_text("All clear")).to_be_visible()
        yield page
    assert (errors, [each for each in requested if not each.startswith(url)]) == ([], [])


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"The keyboard can't reach {target}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def places(page, selector):
    return page.locator(selector).evaluate_all("found => found.map(each => each.getBoundingClientRect().toJSON())")


def test_an_approver_edits_and_approves_by_keyboard_and_the_shop_refunds_once(agent, ask, page, till):
    ask(lookup(), refund("100.00"), message=f"Refund 100 on {ORDER}")
    following = ask(email("Sorry"), user="zoe")
    # Nothing reloads the page: the queue finds the action by itself.
    for target in (page.get_by_role("link", name="Refund"), button(page, "Edit")):
        tab_to(page, target)
        page.keyboard.press("Enter")
    tab_to(page, page.get_by_label("refund_amount"))
    page.keyboard.type("40.10")
    page.keyboard.press("Enter")
    expect(page.locator("#arguments")).to_contain_text("100.00 → 40.10")
    assert till.refunds == []
    with Worker(agent):
        expect(page.get_by_text("It happened.")).to_be_visible()
    assert till.refunds == [Decimal("40.10")]
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{following.id}")


@pytest.mark.parametrize("scripts", [True, False])
def test_an_edit_survives_leaving_and_coming_back(agent, ask, page, browser, scripts):
    action = ask()
    with browser.new_context(java_script_enabled=scripts, storage_state=page.context.storage_state()) as context:
        tab = context.new_page()
        tab.goto(f"{page.url}actions/{action.id}")
        tab.get_by_label("Comment").fill("Half")
        button(tab, "Edit").click()
        tab.get_by_label("refund_amount").fill("20.00")
        tab.goto(f"{page.url}actions/{action.id}")
        expect(tab.locator("#unsent")).to_be_visible(visible=scripts)
        tab.go_back()
        expect(tab.get_by_label("refund_amount")).to_have_value("20.00")
        button(tab, "Approve as edited").click()
        expect(tab.locator("#timeline")).to_contain_text("bob")
    edited = agent.inbox.get(action.id)
    assert (str(edited.args["refund_amount"]), edited.comment) == ("20.00", "Half")


@pytest.mark.parametrize("scripts", [True, False])
def test_asking_the_customer_and_deciding_lose_nothing_of_each_other(agent, ask, page, browser, scripts):
    action = ask(thread_id="t")
    with browser.new_context(java_script_enabled=scripts, storage_state=page.context.storage_state()) as context:
        tab = context.new_page()
        tab.goto(f"{page.url}actions/{action.id}/edit")
        tab.get_by_label("refund_amount").fill("20")
        tab.get_by_label("Comment").fill("Only the lid")
        tab.get_by_text("Ask the customer").click()
        tab.get_by_label("Your question").fill("Would 20 do?")
        button(tab, "Send").click()
        expect(tab.locator(".turns .staff")).to_contain_text("Would 20 do?")
        expect(tab.get_by_label("Your question")).to_have_value("")
        expect(tab.locator(".notice.bad")).to_have_count(0)
        tab.reload()
        expect(tab.locator(".turns .staff")).to_have_count(1)
        tab.get_by_label("Your question").evaluate("field => field.closest('details').open = true")
        tab.get_by_label("Your question").fill("And the box?")
        button(tab, "Approve as edited").click()
        expect(tab.locator("#text[aria-invalid]")).to_have_value("And the box?")
        tab.get_by_label("Your question").fill("")
        button(tab, "Approve as edited").click()
        expect(tab.get_by_role("status").first).to_contain_text("Approved")
    decided = agent.inbox.get(action.id)
    assert (decided.comment, decided.args["refund_amount"]) == ("Only the lid", 20)


def test_news_moves_nothing_and_must_be_seen_before_approving(agent, ask, page):
    action = ask(thread_id="t")
    page.goto(f"/actions/{action.id}/edit")
    page.get_by_label("refund_amount").fill("20")
    before = places(page, ".verdict button, textarea, .field input")
    agent.run("My card was stolen", thread_id="t", user="alice")
    expect(button(page, "Approve as edited")).to_be_disabled()
    assert places(page, ".verdict button, textarea, .field input") == before
    button(page, "Show the news").click()
    expect(page.get_by_text("My card was stolen").first).to_be_in_viewport()
    expect(page.get_by_label("refund_amount")).to_have_value("20")
    expect(button(page, "Approve as edited")).to_be_enabled()


def test_a_double_click_on_next_does_not_approve_the_next(agent, ask, page):
    decided, unread = agent.inbox.reject(ask().id, by="carol"), ask(user="zoe")
    page.goto(f"/actions/{decided.id}")
    [spot] = places(page, "#following")
    page.mouse.click(spot["x"] + 20, spot["y"] + 20)
    page.wait_for_url(f"**/{unread.id}")
    # However slow the machine, the second click comes at the page's first moment.
    page.evaluate("document.querySelector('[data-approves]').style.animation = 'none'")
    button(page, "Approve").evaluate("b => { b.offsetWidth; b.style.animation = ''; b.getAnimations()[0].pause() }")
    page.mouse.click(spot["x"] + 20, spot["y"] + 20)
    button(page, "Reject").click()
    expect(page.locator("#timeline")).to_contain_text("bob")
    assert agent.inbox.get(unread.id).status == "rejected"


def test_typing_outlasts_a_decision_that_never_arrives(ask, page):
    path = f"/actions/{ask().id}/edit"
    page.goto(path)
    page.get_by_label("refund_amount").fill("20")
    page.route(
        f"**{path}", lambda to: to.fulfill(body="Sign in to the host") if to.request.post_data else to.fallback()
    )
    button(page, "Approve as edited").click()
    expect(page.get_by_text("Sign in to the host")).to_be_visible()
    page.goto("/")
    page.goto(path)
    expect(page.get_by_label("refund_amount")).to_have_value("20")


def test_rows_stay_put_and_one_with_a_warning_cannot_be_ticked(agent, ask, page):
    first, second = ask(), ask(user="zoe")
    doubtful = ask(message="Refund it", user="max")
    page.reload()
    expect(page.locator(f"#row-{doubtful.id} input")).to_be_disabled()
    page.locator(f"#row-{second.id} input").check()
    before = places(page, "tbody tr")
    agent.inbox.reject(first.id, by="carol")
    late = ask(user="lee")
    expect(page.locator(f"#row-{first.id} input")).to_be_disabled()
    expect(page.locator(f"#row-{late.id}")).to_be_visible()
    assert places(page, "tbody tr")[:3] == before
    button(page, "Approve selected").click()
    expect(page.locator(f"#row-{second.id}")).to_have_count(0)
    assert agent.inbox.get(second.id).decided_by == "bob"


def test_on_a_phone_long_text_shows_its_end_and_the_decision_is_within_reach(agent, ask, page):
    letter = "\nDear Alice,\n\n" + "x" * 19_000 + " PS: only refund 10.00 \n"
    action = ask(email(letter), message="y" * 300)
    page.set_viewport_size({"width": 320, "height": 640})
    for path in ("/", "/history", f"/actions/{action.id}/edit", f"/actions/{action.id}"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
    shown = page.locator(".arguments").inner_text()
    assert "PS: only refund 10.00" in shown and len(shown) < 2000
    for depth in (0, 100_000):
        page.mouse.wheel(0, depth)
        expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
        expect(button(page, "Reject")).to_be_in_viewport(ratio=1)
    page.goto(f"/actions/{ask().id}")
    [order] = places(page, f".arguments bdi:text('{ORDER}')")
    assert order["height"] < 35


def test_stacked_accents_are_not_drawn_over_other_values(agent, ask, page):
    action = ask(email("e" + "\u0316\u0301" * 105))
    page.goto(f"/actions/{action.id}")
    neighbours = [page.locator(part) for part in ("#arguments h2", "#exact")]
    with_accents = [each.screenshot() for each in neighbours]
    page.locator(".arguments .value").evaluate("value => value.style.visibility = 'hidden'")
    assert with_accents == [each.screenshot() for each in neighbours]


def test_times_are_in_the_browsers_zone_from_the_first_page_on(ask, page):
    page.context.clear_cookies(name="signoff_browser_zone")
    path = f"/actions/{ask().id}"
    page.goto(path)
    expect(page.locator(".timeline time")).to_contain_text("UTC+08:00")
    assert page.locator(".timeline time").inner_text() in page.request.get(path).text()


@pytest.mark.parametrize(("language", "scheme", "width"), [("en", "light", 1280), ("zh", "dark", 360)])
def test_every_page_passes_an_accessibility_check(agent, ask, page, language, scheme, width):
    agent.inbox.approve(ask().id, by="carol", args={"order_id": ORDER, "refund_amount": 1}, comment="Less")
    path = f"/actions/{ask(lookup(), refund('3')).id}"
    agent.inbox.pause(by="carol")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/language?to={language}")
    for address in ("/", "/history", "/pauses", "/preferences", "/sign-in", "/missing", path, f"{path}/edit"):
        page.goto(address)
        if address.endswith("/edit"):
            page.get_by_label("refund_amount").fill("-5")
            page.keyboard.press("Enter")
            expect(page.get_by_label("refund_amount")).to_have_accessible_description(re.compile("0"))
        found = Axe().run(page)
        assert found.violations_count == 0, (address, found.generate_report())
