"""The display names of players on the pages, and the ids that those names link to."""

from collections.abc import Iterable
from typing import NamedTuple

from rating_worker.queries.reader import Reader
from rating_worker.rules.aliases import is_alias


class Named(NamedTuple):
    player_id: str
    name: str


def names(
    reader: Reader, player_ids: Iterable[str | None], as_merged: bool = False
) -> dict[str, Named]:
    """Names each player who has a page. With `as_merged`, follows merges to the account kept."""
    wanted = {id_ for id_ in player_ids if id_ and not is_alias(id_)}
    shown = reader.holders(wanted) if as_merged else {id_: id_ for id_ in wanted}
    accounts = reader.accounts(set(shown.values()))
    found = {
        id_: Named(holder, account.name or account.name_when_merged or holder)
        for id_, holder in shown.items()
        if (account := accounts.get(holder))
    }
    if wanted - set(found) and reader.other_games.are_complete():
        return {id_: Named(id_, id_) for id_ in wanted} | found
    return found
