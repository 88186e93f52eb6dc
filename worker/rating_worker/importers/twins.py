"""Keeps like rows with their own games when one of them has been edited.

Like rows are numbered in the file's order, so an edit of the first gives its id to the second.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from rating_worker.importers.ids import digest_in, nth_twin


class Imported(NamedTuple):
    game_id: str
    # The id of the row that it stands for now. That is not `game_id` once the row has been edited.
    row_id: str


def ids_by_position(row_ids: Sequence[str], games: Sequence[Imported]) -> list[str]:
    """The right ids for rows with the same players and time. Both lists are in order of play."""
    as_written = set(row_ids)
    if all(game.game_id == game.row_id and game.row_id in as_written for game in games):
        return list(row_ids)
    digests = list(map(digest_in, row_ids))
    own = {
        position: game
        for position, (digest, game) in enumerate(zip(digests, games, strict=False))
        if digest == digest_in(game.row_id)
    }
    # A row that has only moved is no edit.
    moved: defaultdict[str, deque[Imported]] = defaultdict(deque)
    for position, game in enumerate(games):
        if position not in own:
            moved[digest_in(game.row_id)].append(game)
    for position, digest in enumerate(digests):
        if position not in own and moved[digest]:
            own[position] = moved[digest].popleft()

    taken = {id_ for game in own.values() for id_ in game}
    kept = {it for position, it in enumerate(row_ids) if position not in own} - taken
    numbers = {digest: count(1) for digest in digests}

    def id_of(position: int) -> str:
        if position in own:
            return own[position].row_id
        if row_ids[position] in kept:
            return row_ids[position]
        digest = digests[position]
        twins = (nth_twin(digest, n) for n in numbers[digest])
        return next(it for it in twins if it not in taken and it not in kept)

    return list(map(id_of, range(len(row_ids))))
