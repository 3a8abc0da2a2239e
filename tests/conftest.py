"""Real parts for every test: a model server on loopback, and a database of either kind."""

import os
from contextlib import ExitStack

import pytest
from openai_server import OpenAIServer
from postgres_cluster import Cluster
from till import Till


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's keys, tracing or database."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_", "SIGNOFF_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    with OpenAIServer() as server:
        yield server
    assert server.refused == [], "a request to the model was malformed"


@pytest.fixture
def db(tmp_path):
    return f"sqlite:///{tmp_path}/signoff.db"


@pytest.fixture(scope="session")
def cluster():
    if not Cluster.programs():
        reason = "PostgreSQL is not installed (Debian: apt-get install postgresql)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def any_db(request, db):
    return db if request.param == "sqlite" else request.getfixturevalue("cluster").new_database()


@pytest.fixture
def till():
    return Till()


@pytest.fixture
def agent_for(server, db):
    """Builds agents on the scripted server, and closes them afterwards."""
    from signoff.graph import Agent

    with ExitStack() as agents:
        yield lambda tools, **options: agents.enter_context(Agent(server.model(), tools, **{"db": db, **options}))


@pytest.fixture
def agent(agent_for, till):
    return agent_for(till.tools)
