"""Every game of a realm, read from the journal."""

import heapq
from collections.abc import Iterator

from rating_worker.errors import StateDamaged
from rating_worker.ledger.view import GameView
from rating_worker.progress import Progress, unwatched
from rating_worker.queries.reader import Reader
from rating_worker.store.state.log import BATCH
from rating_worker.wire.ids import id_order


def every_game(reader: Reader, progress: Progress = unwatched) -> Iterator[GameView]:
    """Each once, in the journal's order of their latest versions."""
    journal = reader.journal
    for start in range(1, journal.length + 1, BATCH):
        numbers = range(start, min(start + BATCH, journal.length + 1))
        records = zip(numbers, map(journal.__getitem__, numbers), strict=True)
        versions = [(n, it.verdict.game_id) for n, it in records if it.verdict and it.is_version]
        games = reader.games({game_id for _, game_id in versions})
        progress("Reading history", start, journal.length)
        for number, game_id in versions:
            if game_id not in games:
                raise StateDamaged("The id of a game in the journal is gone")
            if games[game_id].latest.number == number:
                yield games[game_id]


def in_log_order(reader: Reader) -> Iterator[GameView]:
    """By the entry that brought each one's latest version. A back-filled one keeps its place."""
    waiting: list[tuple[tuple[int, int], int]] = []
    for game in every_game(reader):
        record = game.latest.record
        while waiting and waiting[0][0] < id_order(record.log_id):
            yield reader.journal.game(heapq.heappop(waiting)[1])
        if record.sent_in and record.replaces:
            heapq.heappush(waiting, (id_order(record.sent_in), game.stages[-1].number))
        else:
            yield game
    for _, number in sorted(waiting):
        yield reader.journal.game(number)


def merged_people(reader: Reader) -> dict[str, tuple[str, ...]]:
    """Each id that is part of a merge -> all ids of that person, today's first."""
    people: dict[str, tuple[str, ...]] = {}
    for player_ids in reader.stored.account_ids(BATCH) if reader.totals.merges else ():
        for player_id, account in reader.stored.accounts(player_ids).items():
            if account.absorbed:
                people |= dict.fromkeys(person := (player_id, *account.absorbed), person)
    return people
