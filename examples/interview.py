"""Holds an interview from a résumé, leaves, comes back to it, and scores it.

Start a server, then: python examples/interview.py [URL]
"""

import sys
from pathlib import Path

from threadkeep.client import Client

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"


def take_turn(client, conversation_id, answer=None):
    if answer:
        print(f"Candidate: {answer}")
    print("Interviewer: ", end="")
    for text in client.stream(conversation_id, answer):
        print(text, end="", flush=True)
    print()


with Client(URL) as client:
    interview = client.create_conversation(template="interview", variables={"position": "Backend engineer"})
    client.add_document(interview.id, Path(__file__).with_name("resume.pdf"))
    take_turn(client, interview.id)  # With no message, the interviewer opens.
    take_turn(client, interview.id, "I ran a parcel-tracking service, and led its move to PostgreSQL.")

# The id is all that the next sitting needs, tomorrow or next year.
with Client(URL) as client:
    where = client.resume(interview.id)
    print(f"\nBack after {where.idle_seconds} seconds, with {len(where.open_questions)} open questions.\n")
    take_turn(client, interview.id, "The hardest part was keeping deliveries going during the move.")

    score = client.ask(
        interview.id, "Score the candidate's PostgreSQL experience from 1 to 5, with a reason."
    )
    print(f"\nScore: {score.content}\nConversation: {interview.id}")
