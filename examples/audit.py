"""Checks a stored summary: each statement beside its sources, then the last reply's prompt against its hash.

Start a server, then: python examples/audit.py CONVERSATION_ID [URL]
"""

import hashlib
import json
import sys

from threadkeep.client import Client

conversation_id = sys.argv[1]

with Client(sys.argv[2] if len(sys.argv) > 2 else "http://127.0.0.1:8000") as client:
    summary = client.summary(conversation_id)
    print(f"Summary version {summary.version} covers messages 1 to {summary.through_seq}.")
    # Text is printed with !r, so that a control character in it cannot act on the terminal.
    for statement in sorted(summary.statements, key=lambda each: each.supported):
        print(f"\n{'supported' if statement.supported else 'FLAGGED'}: {statement.text!r}")
        for seq in statement.sources:
            [source] = client.messages(conversation_id, after=seq - 1, limit=1).data
            print(f"    #{seq} {source.role}: {source.content[:120]!r}")
    for missed in summary.missed:
        print(f"missed in #{missed.seq}: {missed.text!r}")

    newest = client.resume(conversation_id).messages
    reply = next((each for each in reversed(newest) if each.usage), None)
    if reply and not (receipt := client.receipt(conversation_id, reply.seq)).erased:
        prompt = json.dumps(receipt.messages, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        matches = hashlib.sha256(prompt.encode()).hexdigest() == receipt.sha256
        print(f"\nThe prompt of reply #{reply.seq} {'matches' if matches else 'DOES NOT MATCH'} its hash.")
