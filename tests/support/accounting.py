"""Checks of the design's promises that need only the public API."""

import hashlib
import json


def in_ranges(ranges):
    return {seq for first, last in ranges for seq in range(first, last + 1)}


def check_receipt(receipt, earlier):
    """The prompt fits and has its hash, and each `earlier` message is quoted, summarised or declared."""
    assert receipt["tokens"]["total"] <= receipt["budget"]
    canonical = json.dumps(receipt["messages"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert receipt["sha256"] == hashlib.sha256(canonical.encode()).hexdigest()
    prompt = "\n".join(message["content"] for message in receipt["messages"])
    recent, omitted = in_ranges(receipt["recent"]), in_ranges(receipt["omitted"])
    assert not recent & omitted
    for message in earlier:
        seq = message["seq"]
        if seq in recent:
            assert message["content"] in prompt
        elif message["content"].strip():
            assert seq <= receipt["summary_through_seq"] or seq in omitted, f"{seq} is unaccounted for"


def check_replies(chat, requests):
    """Every reply's receipt is sound, and equals the request that the provider received for it."""
    messages = chat.messages()
    receipts = []
    for place, message in enumerate(messages):
        if message["reply_to"]:
            receipts.append(chat.receipt(message["seq"]))
            check_receipt(receipts[-1], messages[:place])
    assert [receipt["messages"] for receipt in receipts] == [request.messages for request in requests]
    return receipts
