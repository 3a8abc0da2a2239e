"""What customers and approvers do in other processes."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from signoff.approvals import ApprovalError, Inbox


def messages(order):
    return [f"Look up, refund and confirm {order}", "any news?"]


def refund_workflow(agent, journal, order):
    """Ask, ask again, approve and resume, noting what was acknowledged. Like any careful client, it can start over."""
    for message in messages(order):
        run = agent.run(message, thread_id=order, user=f"customer {order}", request_id=message)
        journal.add("accepted", order, message)
    journal.add("approving", order, run.actions[0].id)
    with suppress(ApprovalError):
        agent.inbox.approve(run.actions[0].id, by="bob")
    journal.add("approved", order, run.actions[0].id)
    return agent.resume(order)


def approve(agent, action_id, by="bob"):
    return agent.inbox.approve(action_id, by=by)


def approve_and_resume(agent, action, by):
    try:
        answer = approve(agent, action.id, by).decided_by
    except ApprovalError as error:
        answer = str(error)
    return answer, agent.resume(action.thread_id)


def chat_on_eight_threads(agent, name):
    def chat(number):
        for turn in range(2):
            agent.run(f"Hello {turn}", thread_id=f"{name}-{number}")
        agent.run(f"Hello from {name}-{number}", thread_id="shared")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(chat, range(8)))


def open_when_all_are_ready(db, barrier):
    barrier.wait()
    with Inbox(db) as inbox:
        assert inbox.pending() == []


def limit_files(agent, size):
    """No file of this process may be written past so many bytes. To a program, that is a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


def resume_in_a_fork(agent, thread_id):
    """As Celery and Gunicorn do: the agent is built, and used, before the fork."""
    if (child := os.fork()) == 0:
        done = False
        try:
            done = agent.resume(thread_id).status == "done"
            agent.close()
        finally:
            os._exit(not done)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
