"""The stand-ins follow Open-Meteo's OpenAPI files, and Tavily's reference and Python SDK."""

import json
from urllib.parse import urlsplit

import pytest
from openai_server import call

OSLO = {"name": "Oslo", "latitude": 59.9, "longitude": 10.7, "country": "Norway"}
UNITS = {"temperature_2m": "°C", "apparent_temperature": "°C", "relative_humidity_2m": "%", "wind_speed_10m": "km/h"}
NOW = {"temperature_2m": -2.5, "apparent_temperature": None, "relative_humidity_2m": 80, "wind_speed_10m": 0.0}
FORECAST = {"current": {**NOW, "weather_code": 73}, "current_units": UNITS}
ARTICLE = {"title": "Tea is up", "url": "https://news.example/tea", "content": "By a tenth. " * 500, "score": 0.9}


@pytest.fixture
def assistant(load, service, monkeypatch):
    assistant = load("assistant")
    for tool, name in [("weather", "PLACES_URL"), ("weather", "FORECAST_URL"), ("news", "SEARCH_URL")]:
        module = getattr(assistant, tool)
        monkeypatch.setattr(module, name, service.url + urlsplit(getattr(module, name)).path)
    monkeypatch.setenv("TAVILY_API_KEY", "tvly-test")
    return assistant


@pytest.fixture
def told(assistant, server):
    """What the model is told of a call, in a whole run."""

    def told(tool, message="Help me", **args):
        server.script(call(tool, args), "Here you are.")
        assert assistant.agent.run(message).status == "done"
        return json.loads(server.requests[-1]["messages"][-1]["content"])

    return told


def test_the_tools_pass_the_lint(assistant):
    assert assistant.tools.lint() == []


def test_weather_is_fetched_for_the_place_that_was_found(told, service):
    service.answers = {"/v1/search": [(200, {"results": [OSLO]})], "/v1/forecast": [(200, FORECAST)]}
    assert told("get_weather", city="Oslo&count=9") == {
        "place": "Oslo, Norway",
        "sky": "snow",
        "temperature_2m": "-2.5 °C",
        "relative_humidity_2m": "80 %",
        "wind_speed_10m": "0.0 km/h",
        "source": "Open-Meteo.com",
    }
    assert service.requests["/v1/search"][0].fields == {"name": "Oslo&count=9", "count": "1"}
    asked = service.requests["/v1/forecast"][0].fields
    assert asked == {"latitude": "59.9", "longitude": "10.7", "current": ",".join(FORECAST["current"])}


def test_a_place_on_the_equator_has_weather_though_the_first_try_fails(told, service):
    service.answers["/v1/search"] = [(200, {"results": [{"name": "Equator", "longitude": 35.5}]})]
    service.answers["/v1/forecast"] = [(429, {"error": True, "reason": "Too many."}), (200, FORECAST)]
    assert told("get_weather", city="Equator")["sky"] == "snow"
    assert service.requests["/v1/forecast"][1].fields["latitude"] == "0"


@pytest.mark.parametrize(
    ("answer", "error"),
    [((200, {"generationtime_ms": 0.2}), "No place is called"), ((400, {"error": True, "reason": "Odd."}), "Odd.")],
)
def test_the_model_learns_why_there_is_no_weather(told, service, answer, error):
    service.answers["/v1/search"] = [answer]
    assert error in told("get_weather", city="Nowhere")["error"]
    assert len(service.requests["/v1/search"]) == 1


def test_a_search_without_a_query_takes_the_users_words(told, service):
    service.answers["/search"] = [(200, {"results": [{**ARTICLE, "published_date": "Monday"}, *[ARTICLE] * 4]})]
    message = "What is new about tea? " * 30
    assert [article["date"] for article in told("search_news", message)] == ["Monday", None, None, None, None]
    (request,) = service.requests["/search"]
    assert (request.method, request.headers["authorization"]) == ("POST", "Bearer tvly-test")
    assert request.fields == {"query": message[:400], "topic": "news", "time_range": "week", "max_results": 5}


def test_no_news_is_said_in_words(told, service):
    service.answers["/search"] = [(200, {"query": "tea", "results": []})]
    assert told("search_news", query="tea", period="day") == "No news in the last day."


@pytest.mark.parametrize("status", [401, 432])
def test_a_refused_search_is_explained_and_not_repeated(told, service, status):
    service.answers["/search"] = [(status, {"detail": {"error": "Not with this key."}})]
    assert "Not with this key." in told("search_news", query="tea")["error"]
    assert len(service.requests["/search"]) == 1


def test_a_missing_key_is_named(told, service, monkeypatch):
    monkeypatch.delenv("TAVILY_API_KEY")
    assert "TAVILY_API_KEY" in told("search_news", query="tea")["error"]
    assert not service.requests


def test_the_calculator_is_exact(told):
    sums = {"0.1 + 0.2": "0.3", " 2^10 - 24 ": "1000", "-(2 + 3) * 4 / 8": "-2.5", "1_000 % 7": "6", "-2**2": "-4"}
    sums |= {"2**100": str(2**100), "-" * 298 + "1": "1", "1.00000000000000000001 * 3": "3.00000000000000000003"}
    assert {expression: told("calculate", expression=expression) for expression in sums} == sums


@pytest.mark.parametrize(
    ("error", "expressions"),
    [
        ("too large", ["9**9**9", "10**10**10**10", "1e9999"]),
        ("no value", ["1/0", "0/0", "0**-1", "(-1)**0.5"]),
        ("only numbers", ["print(1)", "(1).real", "'a' * 9", "1 << 99", "1,000", "2 +", "2j", "(" * 250]),
    ],
)
def test_the_calculator_refuses_all_else(told, error, expressions):
    for expression in expressions:
        assert error in told("calculate", expression=expression)["error"], expression
