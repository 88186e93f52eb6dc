"""Look-ups of players and boards."""

from datetime import UTC, datetime

import msgspec

from rating_schemas import Standing
from rating_worker.errors import NotFound, SettingError
from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, BoardRow, Player, Preview, Stakes
from rating_worker.rules import standing
from rating_worker.rules.contest import endings
from rating_worker.store.log import BATCH


def public(held: standing.Standing) -> Standing:
    return Standing(**msgspec.structs.asdict(held))


def player(reader: Reader, player_id: str) -> Player:
    account = reader.account(player_id)
    pools = list(account.standings)
    ratings = zip(pools, reader.boards.ratings([(pool, player_id) for pool in pools]), strict=True)
    listed = {pool: rating for pool, rating in ratings if rating is not None}
    ranks: dict[str, int | None] = dict.fromkeys(pools)
    ranks |= zip(listed, _ranks(reader, list(listed.items())), strict=True)
    return Player(
        player_id=player_id,
        name=account.name,
        hidden=account.hidden,
        computer=account.computer,
        pools={pool: public(held) for pool, held in account.standings.items()},
        ranks=ranks,
    )


def standings(reader: Reader, pool: str, player_ids: list[str]) -> dict[str, Standing | None]:
    pool, accounts = reader.pool(pool), reader.stored.accounts(player_ids)
    held = {id_: accounts[id_].standings.get(pool) for id_ in accounts}
    return {id_: public(found) if (found := held.get(id_)) else None for id_ in player_ids}


def leaderboard(
    reader: Reader,
    pool: str,
    limit: int,
    offset: int,
    around: str | None,
    all_ids: bool = False,
    nameless: str | None = None,
) -> Board:
    """Where the ruleset cuts names, `all_ids` gives the ids even so.

    There, `nameless` is shown for a player without a name, in place of the start of the id.
    """
    if limit < 1 or offset < 0:
        raise SettingError("Give a limit of 1 or more, and an offset of 0 or more.")
    pool = reader.pool(pool)
    if around is not None:
        place = reader.boards.place(pool, around)
        if place is None:
            raise NotFound(f"The board {pool!r} does not list {around!r}. Ids are case-sensitive.")
        offset = max(place - limit // 2, 0)
    (players,) = reader.boards.sizes([pool])
    cut = reader.ruleset.name_characters_on_board
    rows: list[BoardRow] = []
    end = min(offset + limit, players)
    for start in range(offset, end, BATCH):
        listed = reader.boards.rows(pool, start, min(start + BATCH, end))
        accounts = reader.stored.accounts([player_id for player_id, _ in listed])
        for player_id, rating in listed:
            account = accounts.get(player_id, Account())
            if not rows:
                (rank,) = _ranks(reader, [(pool, rating)])
            elif rating != rows[-1].rating:
                rank = offset + len(rows) + 1
            held = account.standings.get(pool) or reader.ruleset.model.start()
            name = (account.name or player_id)[:cut]
            rows.append(
                BoardRow(
                    rank=rank,
                    name=nameless if cut and nameless and not account.name else name,
                    rating=rating,
                    computer=account.computer,
                    provisional=held.provisional,
                    games=held.games,
                    player_id=None if cut and not all_ids else player_id,
                )
            )
    return Board(pool=pool, players=players, offset=offset, rows=rows)


def preview(reader: Reader, first: str, second: str, pool: str | None) -> Preview:
    if first == second:
        raise SettingError("A player cannot play themselves. Give two different ids.")
    ruleset, now = reader.ruleset, datetime.now(UTC)
    accounts = reader.stored.accounts([first, second])
    played = [name for account in accounts.values() for name in account.standings]
    possible = filter(ruleset.pools.can_have, [*ruleset.pools.named, *played])

    against_computer = any(account.computer for account in accounts.values())

    def stakes(name: str, player_id: str, opponent_id: str) -> Stakes:
        mine, theirs = (
            accounts.get(id_, Account()).standings.get(name) or ruleset.model.start()
            for id_ in (player_id, opponent_id)
        )
        win, draw, loss = (
            0
            if against_computer
            else ruleset.model.rate([mine, theirs], contest, now, "")[0].rating - mine.rating
            for contest in endings((1, 1), 0)[:3]
        )
        return Stakes(player_id=player_id, rating=mine.rating, win=win, draw=draw, loss=loss)

    return Preview(
        pools={
            name: [stakes(name, first, second), stakes(name, second, first)]
            for name in ([reader.pool(pool)] if pool else possible)
        }
    )


def _ranks(reader: Reader, ratings: list[tuple[str, int]]) -> list[int]:
    return [higher + 1 for higher in reader.boards.above(ratings)]
