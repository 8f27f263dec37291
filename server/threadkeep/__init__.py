"""A chat server with persistent, auditable memory.

The context functions below can be used without a server. They load on first use, so that importing
`threadkeep.client` stays light. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threadkeep.context.budget import Budget as Budget
    from threadkeep.context.build import Context as Context
    from threadkeep.context.build import ContextInput as ContextInput
    from threadkeep.context.build import Selection as Selection
    from threadkeep.context.build import build_context as build_context
    from threadkeep.context.history import HistoryMessage as HistoryMessage
    from threadkeep.context.history import messages_to_text as messages_to_text
    from threadkeep.context.history import trim_context as trim_context
    from threadkeep.errors import ContextOverflowError as ContextOverflowError
    from threadkeep.errors import ThreadkeepError as ThreadkeepError
    from threadkeep.memory.summary.compress import compress_summary as compress_summary
    from threadkeep.memory.summary.drafts import BadAnswerError as BadAnswerError
    from threadkeep.memory.summary.drafts import Summarizer as Summarizer
    from threadkeep.memory.summary.drafts import SummarizerAnswer as SummarizerAnswer
    from threadkeep.memory.summary.drafts import SummaryDraft as SummaryDraft
    from threadkeep.memory.summary.summarize import summarize_messages as summarize_messages
    from threadkeep.objects import Statement as Statement
    from threadkeep.service.turns.prepare import prepare_context as prepare_context
    from threadkeep.text.tokens import load_counter as load_counter

_EXPORTS = {
    "context.budget": ["Budget"],
    "context.build": ["Context", "ContextInput", "Selection", "build_context"],
    "context.history": ["HistoryMessage", "messages_to_text", "trim_context"],
    "text.tokens": ["load_counter"],
    "errors": ["ContextOverflowError", "ThreadkeepError"],
    "memory.summary.compress": ["compress_summary"],
    "memory.summary.drafts": ["BadAnswerError", "Summarizer", "SummarizerAnswer", "SummaryDraft"],
    "memory.summary.summarize": ["summarize_messages"],
    "objects": ["Statement"],
    "service.turns.prepare": ["prepare_context"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'threadkeep' has no attribute {name!r}")
    return getattr(import_module(f"threadkeep.{_MODULE_OF[name]}"), name)
