"""Look-ups of players and boards."""

from collections.abc import Sequence

import msgspec

from rating_schemas import Standing
from rating_worker.errors import NotFound, SettingError
from rating_worker.ledger.listing import unlisted_among
from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, BoardRow, Player
from rating_worker.rules import standing
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.log import BATCH


def public(held: standing.Standing, ruleset: Ruleset, pool: str) -> Standing:
    division = ruleset.for_pool(pool).division_of(held)
    return Standing(**msgspec.structs.asdict(held), division=division)


def player(reader: Reader, player_id: str) -> Player:
    account = reader.account(player_id)
    pools = list(account.standings)
    ratings = zip(pools, reader.boards.ratings([(pool, player_id) for pool in pools]), strict=True)
    listed = {pool: rating for pool, rating in ratings if rating is not None}
    ranks: dict[str, int | None] = dict.fromkeys(pools)
    ranks |= zip(listed, _ranks(reader, list(listed.items())), strict=True)
    state, clock = reader.state(), reader.totals.clock
    unranked = [pool for pool in pools if pool not in listed]
    reasons = [
        (pool, unlisted_among(state, {player_id: account}, pool, clock).get(player_id))
        for pool in unranked
    ]
    return Player(
        player_id=player_id,
        name=account.name,
        hidden=account.hidden,
        computer=account.computer,
        pools={
            pool: public(held, reader.ruleset, pool) for pool, held in account.standings.items()
        },
        ranks=ranks,
        unlisted={pool: reason for pool, reason in reasons if reason},
        banned=account.banned,
        merged_into=account.merged_into,
    )


def standings(reader: Reader, pool: str, player_ids: list[str]) -> dict[str, Standing | None]:
    held = reader.stored.standings(pool := reader.pool(pool), player_ids)
    return {
        id_: public(held[id_], reader.ruleset, pool) if id_ in held else None for id_ in player_ids
    }


def leaderboard(
    reader: Reader,
    pool: str,
    limit: int,
    offset: int,
    around: str | None,
    all_ids: bool = False,
    nameless: str | None = None,
) -> Board:
    """Returns part of a board. `all_ids` and `nameless` matter if the ruleset shortens names.

    Ids are then left out unless `all_ids`, and a player without a name is shown as `nameless`.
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
    end = min(offset + limit, players)
    listed = [
        row
        for start in range(offset, end, BATCH)
        for row in reader.boards.rows(pool, start, min(start + BATCH, end))
    ]
    rows = board_rows(reader, pool, listed, offset, all_ids=all_ids, nameless=nameless)
    return Board(pool=pool, players=players, offset=offset, rows=rows)


def board_rows(
    reader: Reader,
    pool: str,
    listed: list[tuple[str, int]],
    offset: int,
    all_ids: bool,
    nameless: str | None = None,
) -> list[BoardRow]:
    """`listed` holds ids and ratings, the highest first, and `offset` rows come before it."""
    cut, rules = reader.ruleset.name_characters_on_board, reader.ruleset.for_pool(pool)
    # The first row may tie with some before it.
    rank = _ranks(reader, [(pool, listed[0][1])])[0] if listed and offset else 1
    rows: list[BoardRow] = []
    for start in range(0, len(listed), BATCH):
        batch = listed[start : start + BATCH]
        accounts = reader.stored.accounts([player_id for player_id, _ in batch])
        for player_id, rating in batch:
            account = accounts.get(player_id, Account())
            if rows and rating != rows[-1].rating:
                rank = offset + len(rows) + 1
            held = account.standings.get(pool) or rules.model.start()
            name = (account.name or player_id)[:cut]
            rows.append(
                BoardRow(
                    rank=rank,
                    name=nameless if cut and nameless and not account.name else name,
                    rating=rating,
                    computer=account.computer,
                    provisional=held.provisional,
                    games=held.games,
                    division=rules.division_of(held),
                    player_id=None if cut and not all_ids else player_id,
                )
            )
    return rows


def _ranks(reader: Reader, ratings: list[tuple[str, int]]) -> list[int]:
    return [higher + 1 for higher in reader.boards.above(ratings)]


def banned_among(reader: Reader, player_ids: Sequence[str]) -> list[str]:
    """The banned players' ids, sorted. A merged account counts as the account that it joined."""
    state = reader.state()
    accounts = state.peek(player_ids)
    holders = {state.holder(id_) if it.merged_into else id_ for id_, it in accounts.items()}
    return sorted(id_ for id_, account in state.peek(list(holders)).items() if account.banned)
