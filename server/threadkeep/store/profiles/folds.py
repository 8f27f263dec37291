"""What a fold of a profile reads."""

from sqlalchemy import Connection

from threadkeep.context.budget import Budget
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.profiles.reads import oldest_unread
from threadkeep.store.summaries.folds import Backlog
from threadkeep.store.summaries.versions import current_coverage, current_statements


def load_unread(connection: Connection, profile_id: str, budget: Budget) -> Backlog:
    profile = get_conversation(connection, profile_id)
    unread, has_more = oldest_unread(connection, profile)
    coverage, held = current_coverage(connection, profile), current_statements(connection, profile)
    end = profile.last_seq + 1
    return Backlog(profile, coverage, held, budget.tokens, unread, end, has_more, end)
