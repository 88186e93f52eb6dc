"""What a record did to each standing. History, pages, answers and exports all read it here."""

from collections.abc import Collection

import msgspec

from rating_worker.ledger.records import Record


class Change(msgspec.Struct, gc=False):
    # None for a guest.
    player_id: str | None
    pool: str
    # The player's seat in the record's verdict, if they have one.
    seat: int | None
    old_rating: int
    delta: int

    @property
    def new_rating(self) -> int:
        return self.old_rating + self.delta


def changes(record: Record, of: Collection[str] | None = None) -> list[Change]:
    """The record's rating changes, for the ids in `of` or for all. A correction's are net."""
    verdict, found = record.verdict, []
    if verdict and record.kind == "game":
        seats = [(n, id_) for n, id_ in enumerate(verdict.accounts) if of is None or id_ in of]
        for pool, moves in verdict.moves.items():
            for seat, player_id in seats:
                move = moves[seat]
                found.append(Change(player_id, pool, seat, move.old_rating, move.delta))
    for each in record.adjustments:
        if of is None or each.player_id in of:
            seated = verdict.seat_of([each.player_id]) if verdict else None
            if verdict and seated is None and of:
                # The verdict of an annulment may name an account that has since been merged.
                seated = verdict.seat_of(of)
            found.append(
                Change(each.player_id, each.pool, seated, each.rating - each.delta, each.delta)
            )
    return found
