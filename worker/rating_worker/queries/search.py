"""Finds players by what somebody typed."""

import re

from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import FoundPlayer
from rating_worker.rules.aliases import is_alias
from rating_worker.store.state.search import SearchIndex, plain, without_signs

# In a search for several words, this many matches of the rarest are checked for the others.
_MOST_CANDIDATES = 1000


def search(reader: Reader, text: str, limit: int) -> list[FoundPlayer]:
    """Matches the start of an id or of any word of a name, ignoring letter case and accents."""
    text, index = text.strip(), SearchIndex(reader.stored.read, reader.realm.keys)
    found = _shown(reader, [*reader.accounts([text]), *index.starting(text, limit)])
    words = re.findall(r"[^\W_]+", plain(text))
    if len(found) < limit and words and words != [plain(text)]:
        # Also match other word orders and punctuation: "magnus carlsen" finds Carlsen, Magnus.
        candidates = index.starting(index.rarest(words), _MOST_CANDIDATES)
        accounts, fitting = reader.accounts(candidates), []
        for player_id in candidates:
            account = accounts.get(player_id, Account())
            name = without_signs(account.name or account.name_when_merged or player_id)
            if all(word in name for word in words):
                fitting.append(player_id)
        found |= _shown(reader, fitting)
    return [FoundPlayer(player_id=id_, name=name) for id_, name in list(found.items())[:limit]]


def _shown(reader: Reader, player_ids: list[str]) -> dict[str, str]:
    """Maps ids to names, following merges, and leaving out hidden and erased players."""
    holders = list(reader.holders(player_ids).values())
    accounts = dict.fromkeys(holders, Account()) | reader.accounts(holders)
    return {
        player_id: account.name or player_id
        for player_id, account in accounts.items()
        if not (account.hidden or is_alias(player_id))
    }
