"""The tables. Times are seconds since the epoch by the database's clock, and JSON is text, so that no digit is lost."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()

# SQLite makes only a plain INTEGER key the row's own id.
Serial = BigInteger().with_variant(Integer, "sqlite")

threads = Table(
    "threads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("user", Text),
    Column("data", Text, nullable=False),
    Column("status", Text, nullable=False),
    # The first message that the model still sees.
    Column("window_start", Integer, nullable=False),
    # Counts changes made from outside the lease, so that its holder can't miss one.
    Column("signals", Integer, nullable=False),
    Column("lease", Text),
    # When a worker may take the thread: the end of the lease while one is held, else when it can next move.
    Column("wake_at", Double),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index(
        "threads_due",
        "agent",
        "wake_at",
        sqlite_where=text("wake_at IS NOT NULL"),
        postgresql_where=text("wake_at IS NOT NULL"),
    ),
)

messages = Table(
    "messages",
    metadata,
    Column("thread_id", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("body", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Results that are too long for one message, or for an action's row.
results = Table(
    "results",
    metadata,
    Column("thread_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

requests = Table(
    "requests",
    metadata,
    # A digest of the agent's name, the user and the host's request id.
    Column("key", Text, primary_key=True),
    Column("thread_id", Text, nullable=False),
    Column("seq", Integer, nullable=False),
    Index("requests_of_thread", "thread_id"),
    sqlite_with_rowid=False,
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("thread_id", Text, primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("parent_id", Text),
    # Null while only the writes have arrived: LangGraph sends the two in either order.
    Column("body", LargeBinary),
    Column("writes", LargeBinary, nullable=False),
    # Where set, the `messages` channel is the thread's first so many rows of `messages`.
    Column("message_count", Integer),
)

# A listing's order, then what it filters by: a search that finds little reads only an index, not every row.
_LISTED = ("created_at", "id", "status", "tool", "effect", "agent", "expires_at")

actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("effect", Text),
    Column("user", Text),
    Column("data", Text, nullable=False),
    Column("schema", Text, nullable=False),
    Column("reply_seq", Integer, nullable=False),
    Column("result_seq", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("args", Text, nullable=False),
    Column("asked", Text),
    Column("proposed_args", Text),
    Column("version", Integer, nullable=False),
    Column("vetted_version", Integer, nullable=False),
    Column("rule", Text, nullable=False),
    Column("approvals", Text, nullable=False),
    Column("decided_by", Text),
    Column("decided_at", Double),
    Column("reason", Text),
    Column("comment", Text),
    Column("escalated", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("started_at", Double),
    # Set as an idempotent tool starts: how long its key is likely to be remembered.
    Column("retry_until", Double),
    Column("may_be_running", Integer, nullable=False),
    Column("result_json", Text),
    Column("cause", Text),
    Column("ended_at", Double),
    Column("revision", Integer, nullable=False),
    Column("expires_at", Double),
    # The status that the model was last told.
    Column("told", Text),
    Index("actions_of_thread", "thread_id"),
    Index("actions_of_user", "user", "ended_at", "created_at", "id"),
    Index(
        "actions_unfinished",
        *_LISTED,
        # Always null here, but without it SQLite reads the row to make sure.
        "ended_at",
        sqlite_where=text("ended_at IS NULL"),
        postgresql_where=text("ended_at IS NULL"),
    ),
    Index("actions_by_age", *_LISTED),
)

# Each hash covers the one before it, this row, and through `digest` the salted payload.
audit = Table(
    "audit",
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("event", Text, nullable=False),
    Column("action_id", Text),
    Column("actor", Text),
    Column("digest", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("audit_of_action", "action_id"),
)

# Apart from the chain, so that one person's data can be erased and the chain still verify.
audit_payloads = Table(
    "audit_payloads",
    metadata,
    Column("seq", Serial, primary_key=True, autoincrement=False),
    Column("user", Text),
    Column("salt", Text, nullable=False),
    Column("payload", Text, nullable=False),
)

approvers = Table(
    "approvers",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("roles", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    # Set only on a browser's session, which stands in for its holder's token.
    Column("expires_at", Double),
    sqlite_with_rowid=False,
)

# Who is told about an agent's events. It is stored so that a process with only the database can address them.
receivers = Table(
    "receivers",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    # When a process last had this receiver.
    Column("seen_at", Double),
    Column("claim", Text),
    # When a process may claim it: the end of the claim while one is held, else the end of its rest.
    Column("free_at", Double, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# The outbox: a row for each event and receiver, until it is delivered.
notifications = Table(
    "notifications",
    metadata,
    Column("seq", Serial, primary_key=True),
    Column("id", Text, nullable=False),
    Column("receiver", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("user", Text),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("error", Text),
    Index("notifications_due", "agent", "receiver", "due_at", "seq"),
    Index("notifications_of_thread", "thread_id", "receiver", "seq"),
)
