"""A player's history as rows, one for each standing that a record moved."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rating_worker.errors import SettingError
from rating_worker.ledger.changes import Change
from rating_worker.queries.items import NEWEST, Chain, Item, opponent_of
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import HeadToHead, History, HistoryRow

# A cursor holds the record number to resume from, then the record and row that ended the last page.
_CURSOR = re.compile(r"(\d{1,14})-(\d{1,14})-(\d{1,5})", re.ASCII)
_USUAL_ROWS = 20


def history(
    reader: Reader,
    player_id: str,
    limit: int,
    cursor: str | None,
    opponent: str | None = None,
    all_classes: bool = False,
) -> History:
    """`all_classes` adds the aborted, abandoned, computer and offline games."""
    if limit < 1:
        raise SettingError("Give a limit of 1 or more.")
    rows = history_rows(reader, player_id, cursor, opponent, all_classes)
    page = list(islice(rows, limit + 1))
    return History(
        rows=[row for _, row in page[:limit]],
        next_cursor=page[limit - 1][0] if len(page) > limit else None,
        head_to_head=head_to_head(reader, player_id, opponent) if opponent and not cursor else None,
    )


def history_rows(
    reader: Reader, player_id: str, cursor: str | None, opponent: str | None, all_classes: bool
) -> Iterator[tuple[str, HistoryRow]]:
    """Yields the rows newest first, each with the cursor for the rows after it."""
    chain = Chain(reader, player_id, opponent, all_classes)
    start, shown = NEWEST, (NEWEST, 0)
    if cursor is not None:
        match = _CURSOR.fullmatch(cursor)
        start, number, index = map(int, match.groups()) if match else (0, 0, 0)
        if next(chain.numbers(start), None) != start:
            raise SettingError("This cursor is not one of this player's. Begin again without it.")
        shown = number, -index
    chain.read_ahead(_USUAL_ROWS, start)
    for resume, item in chain.page(start):
        if item is None:
            continue
        for index, change in enumerate(item.changes or [None]):
            if (item.number, -index) < shown:
                yield f"{resume}-{item.number}-{index}", _row(item, change, chain.own_ids)


def _row(item: Item, change: Change | None, own_ids: list[str]) -> HistoryRow:
    verdict, note = item.verdict, item.note
    if item.merged:
        note = "; ".join(filter(None, [f"{item.merged} into {item.merged_into}", note]))
    facts: dict[str, Any] = {}
    if change:
        facts |= {"pool": change.pool, "delta": change.delta, "rating": change.new_rating}
        facts["first"] = change.pool in item.first_in
    if verdict and (seat := change.seat if change else item.seat) is not None:
        contest = verdict.contest
        facts["opponent_id"] = opponent_of(verdict, seat, own_ids)
        if contest.places:
            facts |= {"score": contest.scores[seat], "outcome": contest.finishes[seat]}
        if not contest.has_first_seat:
            facts["sides"] = len(contest.sides)
            if contest.places:
                facts["place"] = contest.places[contest.side_of[seat]]
                facts["rank"] = contest.rank(seat)
    return HistoryRow(
        class_=verdict.game_class if verdict and item.kind == "game" else item.kind,
        game_id=verdict.game_id if verdict else None,
        note=note,
        actor=item.actor,
        occurred_at=item.occurred_at,
        log_id=item.log_id,
        **facts,
    )


def head_to_head(
    reader: Reader, player_id: str, opponent: str, most_records: int | None = None
) -> HeadToHead:
    """Counts the results of their rated and casual games against each other, as corrected."""
    chain, scores = Chain(reader, player_id, opponent), Counter[float]()
    for game in reader.journal.games(islice(chain.numbers(), most_records)):
        verdict, contest = game.verdict, game.verdict.contest
        seats = verdict.opposing_seats(chain.own_ids, chain.their_ids or ())
        if not seats or game.annulled or not verdict.in_history:
            continue
        if not game.refunds_of or any(game.counts_for(seats[0], pool) for pool in verdict.moves):
            scores[contest.score_against(seats[0], contest.side_of[seats[1]])] += 1
    return HeadToHead(opponent_id=opponent, wins=scores[1], draws=scores[0.5], losses=scores[0])
