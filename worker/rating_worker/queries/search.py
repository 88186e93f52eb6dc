"""Finds players by what somebody typed."""

import re

from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import FoundPlayer
from rating_worker.store.state.search import SearchIndex, plain

# How many accounts with one of several words are checked for the others.
_MOST_CANDIDATES = 1000


def search(reader: Reader, text: str, limit: int) -> list[FoundPlayer]:
    """By the start of an id, or of any word of a name, whatever the letter case and accents."""
    text, index = text.strip(), SearchIndex(reader.stored.read, reader.keys)
    found = _visible(reader, [text, *index.starting(text, limit)])
    words = re.findall(r"[^\W_]+", plain(text))
    if len(found) < limit and words and words != [plain(text)]:
        # In another order, or with other signs between them: "magnus carlsen" for Carlsen, Magnus.
        candidates = _visible(reader, index.starting(index.rarest(words), _MOST_CANDIDATES))
        for player_id, account in candidates.items():
            if all(word in plain(account.name or player_id) for word in words):
                found.setdefault(player_id, account)
    return [
        FoundPlayer(player_id=player_id, name=account.name or player_id)
        for player_id, account in list(found.items())[:limit]
    ]


def _visible(reader: Reader, player_ids: list[str]) -> dict[str, Account]:
    accounts = reader.stored.accounts(dict.fromkeys(player_ids))
    return {player_id: account for player_id, account in accounts.items() if not account.hidden}
