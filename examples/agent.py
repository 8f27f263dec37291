"""An agent with both kinds of tool: a function that runs here, and the memory's, which the server runs.

Start a server whose model takes tools, then: python examples/agent.py [URL]
"""

import sys
from datetime import date

from threadkeep.client import Client

EARLIER = [
    "I was in Lisbon from 2025-03-03 to 2025-03-10, my first trip of the year.",
    "The boiler is making that noise again.",
    "My trip to Kyoto ran from 2025-10-01 to 2025-10-15.",
]


def nights_between(arrival: date, departure: date) -> int:
    """The number of nights from one day to another."""
    if departure < arrival:
        raise ValueError("The departure is before the arrival.")  # The model reads this, and can try again.
    return (departure - arrival).days


with Client(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000") as client:
    id = client.create_conversation(title="Trips", settings={"memory_tools": True}).id
    client.append(id, [{"role": "user", "content": text} for text in EARLIER])

    question = "Search your memory for every trip I mentioned. How many nights was I away in all?"
    reply = client.run(id, question, functions=[nights_between], max_steps=5)
    if reply.status != "complete":
        sys.exit(f"The reply is {reply.status}. {reply.error.message if reply.error else ''}")

    # Text is printed with !r, so that a control character in it cannot act on the terminal.
    for message in client.messages(id, after=len(EARLIER) + 1).data:
        if message.role == "tool":
            print(f"  gave {message.content!r}")
            continue
        for step in client.receipt(id, message.seq).steps:
            print(f"The server ran {step.name} {step.arguments!r}, and found {len(step.found)}")
        for call in message.tool_calls:
            print(f"This script ran {call.name} {call.arguments!r}")
    print(f"Answer: {reply.content!r}")
