"""The tables are the same however they came to be, enforce what they can, and share a database with others."""

import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from proofs.rig.shop import sql
from sqlalchemy import NullPool, create_engine, inspect, text
from till import refund

from signoff.storage import Database, StorageError

from .formats.in_use import load

_POSTGRES_OBJECTS = """
    SELECT relname, coalesce(pg_get_indexdef(oid), relkind::text) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace
    UNION ALL SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
"""
# SQLite names the index of a primary key after its table.
_SQLITE_OBJECTS = """
    SELECT replace(name, 'sqlite_autoindex_', ''), iif(type = 'table', sql LIKE '%WITHOUT ROWID%', sql)
    FROM sqlite_master
"""


def objects(db):
    """The name of each table, index, sequence and constraint, with what `columns` leaves out of its definition."""
    return set(sql(db, _SQLITE_OBJECTS if db.startswith("sqlite") else _POSTGRES_OBJECTS))


def columns(db):
    with create_engine(db, poolclass=NullPool).connect() as connection:
        found = inspect(connection)
        return {
            table: {
                "columns": [column | {"type": str(column["type"])} for column in found.get_columns(table)],
                "key": found.get_pk_constraint(table),
                "references": sorted(found.get_foreign_keys(table), key=str),
                "checks": found.get_check_constraints(table),
                "unique": found.get_unique_constraints(table),
            }
            for table in found.get_table_names()
        }


def test_an_upgraded_database_has_exactly_the_tables_of_a_new_one_and_all_are_prefixed(any_db, request):
    new_db = "sqlite:///new.db" if any_db.startswith("sqlite") else request.getfixturevalue("cluster").new_database()
    load(any_db)
    for db in (any_db, new_db):
        Database(db).close()
    assert columns(any_db) == columns(new_db)
    assert objects(any_db) == objects(new_db)
    assert {name.partition("_")[0] for name, _ in objects(new_db)} == {"signoff"}


def test_the_database_itself_refuses_what_cannot_be(agent_for, server, till, any_db):
    agent = agent_for(till.tools, db=any_db)
    server.script(refund())
    agent.run("Refund", request_id="r1")
    agent.gate.call("delete_account", {}, key="k1")
    refused = {
        "UPDATE signoff_actions SET status = 'paid'": "check constraint",
        "UPDATE signoff_threads SET status = 'paid'": "check constraint",
        "INSERT INTO signoff_actions SELECT * FROM signoff_actions": "unique constraint",
        "INSERT INTO signoff_keys SELECT * FROM signoff_keys": "unique constraint",
        "INSERT INTO signoff_requests SELECT * FROM signoff_requests": "unique constraint",
        "UPDATE signoff_keys SET action_id = 'nothing'": "foreign key constraint",
        "UPDATE signoff_calls SET action_id = 'nothing'": "foreign key constraint",
        "UPDATE signoff_messages SET thread_id = 'nothing'": "foreign key constraint",
    }
    for statement, cause in refused.items():
        # On Signoff's own connection, since SQLite checks references only where it is asked to.
        with pytest.raises(StorageError, match=f"(?i){cause}"):
            agent.inbox.database.write(lambda tx, statement=statement: tx.run(text(statement)))


@pytest.mark.parametrize("first", ["host", "signoff"])
def test_a_database_is_shared_with_the_hosts_tables(agent_for, server, till, any_db, first):
    names = ("messages", "checkpoints", "threads", "actions", "alembic_version")
    if first == "signoff":
        Database(any_db).close()
    for name in names:
        sql(any_db, f"CREATE TABLE {name} (words TEXT PRIMARY KEY)", f"INSERT INTO {name} VALUES ('mine')")
    pay(agent_for(till.tools, db=any_db), server, till)
    assert [sql(any_db, f"SELECT * FROM {name}") for name in names] == [[("mine",)]] * len(names)


@pytest.mark.parametrize("first", ["langgraph", "signoff", "an upgrade"])
def test_a_file_is_shared_with_langgraphs_own_saver(agent_for, server, till, db, first):
    if first == "an upgrade":
        load(db)
    if first != "langgraph":
        Database(db).close()
    with closing(sqlite3.connect("signoff.db", check_same_thread=False)) as connection:
        builder = StateGraph(MessagesState).add_node("echo", lambda state: {"messages": ["echo"]})
        graph = builder.add_edge(START, "echo").compile(checkpointer=SqliteSaver(connection))
        same_thread = {"configurable": {"thread_id": "t1"}}
        graph.invoke({"messages": ["one"]}, same_thread)
        pay(agent_for(till.tools), server, till)
        said = graph.invoke({"messages": ["two"]}, same_thread)["messages"]
    assert [message.content for message in said] == ["one", "echo", "two", "echo"]


def pay(agent, server, till):
    server.script(refund("5"), "Refunded.")
    agent.inbox.approve(agent.run("Refund", thread_id="t1").pending[0].id, by="bob")
    assert (agent.resume("t1").status, till.refunds) == ("done", [5])
