"""Tool calls and images in OpenAI's chat completions, with the ways in which its imitators differ."""

from collections.abc import Collection

from threadkeep.context.openai_shape import in_openai_shape
from threadkeep.providers.base import ChatRequest
from threadkeep.providers.failures import Failure
from threadkeep.providers.past_calls import ANY_VENDORS_ID, SHORT_ID, SKIP_SIGNATURE, Group, groups_of
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.tool_calls import Draft

_BRIDGE = {"role": "assistant", "content": "(Results received.)"}


def messages_of(request: ChatRequest, quirks: Collection[str]) -> list[Json]:
    messages: list[Json] = []
    for group in groups_of(request, SHORT_ID if "short_ids" in quirks else ANY_VENDORS_ID):
        message = group.message
        if "images" in message:
            message = message | {"images": [_url(url, request) for url in message["images"]]}
        if (
            "no_user_after_tool" in quirks
            and message["role"] == "user"
            and messages
            and messages[-1]["role"] == "tool"
        ):
            messages.append(_BRIDGE)
        shaped = in_openai_shape(message)
        if "needs_reasoning" in quirks and request.tools and message["role"] == "assistant":
            shaped = shaped | {"reasoning_content": " "}  # for want of the real one; some refuse an empty one
        messages.append(
            shaped | group.thoughts | {"tool_calls": _calls(group, quirks)} if group.calls else shaped
        )
        messages += [in_openai_shape(result | {"tool_call_id": call.id}) for call, result in group.results]
    return messages


def _calls(group: Group, quirks: Collection[str]) -> list[Json]:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}
        | call.echo
        for call in group.calls
    ]
    if "needs_signature" in quirks:
        calls[0].setdefault("extra_content", {"google": {"thought_signature": SKIP_SIGNATURE}})
    return calls


def _url(url: str, request: ChatRequest) -> str:
    image = (request.images or {}).get(url)
    return f"data:{image.media_type};base64,{image.base64}" if image else url


def quirk_of_calls(failure: Failure, body: Json) -> str | None:
    if "tools" in body:
        if body.get("tool_choice") not in (None, "auto", "none") and failure.says("tool_choice"):
            return "no_forcing"
        if "reasoning_effort" not in body and failure.says("tools with reasoning"):
            return "no_thinking_with_tools"
        if failure.says("reasoning_content"):
            return "needs_reasoning"
    if not any(message["role"] == "tool" for message in body["messages"]):
        return None
    if failure.says("length of 9", "length 9"):
        return "short_ids"
    if failure.says("missing a thought_signature"):
        return "needs_signature"
    if failure.says("after role 'tool'"):
        return "no_user_after_tool"
    is_about_calls = failure.says("tool", "function", "role", "reasoning_content")
    return "no_bare_calls" if "tools" not in body and is_about_calls else None


def note_calls(pieces: list[Json], reading: Reading) -> None:
    for piece in pieces:
        function, index = piece.get("function") or {}, piece.get("index")
        draft, call_id, name = reading.open_drafts.get(index), piece.get("id"), function.get("name")
        # Some servers number no call, or all alike, and some repeat the id and the name with every piece.
        if draft is None or (
            name and draft.name and (call_id != draft.vendor_id if call_id else index is None)
        ):
            reading.begin_call(draft := Draft(), index=index)
        draft.name, draft.vendor_id = draft.name or name or "", draft.vendor_id or call_id
        if piece.get("extra_content"):
            draft.echo["extra_content"] = piece["extra_content"]
        reading.kept_length += draft.add(function.get("arguments"))


def note_thoughts(delta: Json, reading: Reading) -> None:
    """They go back under the name that they came by."""
    if not reading.may_call:
        return
    for field in ("reasoning_content", "reasoning"):
        if isinstance(text := delta.get(field), str) and text and not delta.get("reasoning_details"):
            reading.think(reading.thoughts, field, text)
    for piece in delta.get("reasoning_details") or ():
        details = reading.thoughts.setdefault("reasoning_details", [])
        # OpenRouter streams a block's text in pieces, and its signature last.
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
        if not (key and details and all(details[-1].get(k) == piece.get(k) for k in ("type", "index"))):
            details.append({})
        details[-1] |= {
            name: value for name, value in piece.items() if name != key and value not in (None, "")
        }
        if key:
            reading.think(details[-1], key, piece.get(key) or "")
        else:
            reading.kept_length += len(str(piece))
