"""Look-ups of players and boards."""

from datetime import UTC, datetime

import msgspec

from rating_schemas import Standing
from rating_worker.errors import NotFound, SettingError
from rating_worker.ledger.state import Account
from rating_worker.queries.reader import Reader
from rating_worker.queries.reports import Board, BoardRow, FoundPlayer, Player, Preview, Stakes
from rating_worker.rules import standing
from rating_worker.rules.arithmetic import newcomer
from rating_worker.rules.rater import Rater
from rating_worker.store.log import BATCH


def public(held: standing.Standing) -> Standing:
    return Standing(**msgspec.structs.asdict(held))


def player(reader: Reader, player_id: str) -> Player:
    account = reader.account(player_id)
    ranks: dict[str, int | None] = {}
    for pool in account.standings:
        rating = account.board_rating(pool)
        ranks[pool] = None if rating is None else _rank(reader, pool, rating)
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
    reader: Reader, pool: str, limit: int, offset: int, around: str | None, all_ids: bool = False
) -> Board:
    """`all_ids` gives ids even where the ruleset cuts names, for an internal web server."""
    if limit < 1 or offset < 0:
        raise SettingError("Give a limit of 1 or more, and an offset of 0 or more.")
    pool = reader.pool(pool)
    key = reader.keys.board(pool)
    if around is not None:
        (place,) = reader.stored.read([("ZREVRANK", key, around)])
        if place is None:
            raise NotFound(f"The board {pool!r} does not list {around!r}. Ids are case-sensitive.")
        offset = max(place - limit // 2, 0)
    (players,) = reader.stored.read([("ZCARD", key)])
    cut = reader.ruleset.name_characters_on_board
    rows: list[BoardRow] = []
    end = min(offset + limit, players)
    for start in range(offset, end, BATCH):
        (reply,) = reader.stored.read(
            [("ZREVRANGE", key, start, min(start + BATCH, end) - 1, "WITHSCORES")]
        )
        ids = [member.decode(errors="replace") for member in reply[::2]]
        accounts = reader.stored.accounts(ids)
        for player_id, score in zip(ids, reply[1::2], strict=True):
            rating, account = round(float(score)), accounts.get(player_id, Account())
            if not rows:
                rank = _rank(reader, pool, rating)
            elif rating != rows[-1].rating:
                rank = offset + len(rows) + 1
            held = account.standings.get(pool) or newcomer(reader.ruleset)
            rows.append(
                BoardRow(
                    rank=rank,
                    name=(account.name or player_id)[:cut],
                    rating=rating,
                    computer=account.computer,
                    provisional=held.provisional,
                    games=held.games,
                    player_id=None if cut and not all_ids else player_id,
                )
            )
    return Board(pool=pool, players=players, offset=offset, rows=rows)


def search(reader: Reader, start: str, limit: int) -> list[FoundPlayer]:
    """Players whose id or display name starts so, in any letter case."""
    prefix = start.strip().casefold().encode()
    # No UTF-8 text has the byte 0xff. Each player can match twice, by id and by name.
    span = b"[" + prefix, b"(" + prefix + b"\xff"
    (terms,) = reader.stored.read(
        [("ZRANGE", reader.keys.names, *span, "BYLEX", "LIMIT", 0, 2 * limit)]
    )
    ids = list(dict.fromkeys(term.rpartition(b"\0")[2].decode() for term in terms))[:limit]
    accounts = reader.stored.accounts(ids)
    return [
        FoundPlayer(player_id=id_, name=account.name or id_) for id_, account in accounts.items()
    ]


def preview(reader: Reader, first: str, second: str, pool: str | None) -> Preview:
    if first == second:
        raise SettingError("A player cannot play themselves. Give two different ids.")
    ruleset, now = reader.ruleset, datetime.now(UTC)
    accounts = reader.stored.accounts([first, second])
    played = [name for account in accounts.values() for name in account.standings]
    possible = filter(ruleset.pools.can_have, [*ruleset.pools.named, *played])

    against_computer = any(account.computer for account in accounts.values())

    rater = Rater(ruleset)

    def stakes(name: str, player_id: str, opponent_id: str) -> Stakes:
        mine, theirs = (
            accounts.get(id_, Account()).standings.get(name) or newcomer(ruleset)
            for id_ in (player_id, opponent_id)
        )
        win, draw, loss = (
            0
            if against_computer
            else rater.after_game(mine, theirs, score, False, now, "").rating - mine.rating
            for score in (1, 0.5, 0)
        )
        return Stakes(player_id=player_id, rating=mine.rating, win=win, draw=draw, loss=loss)

    return Preview(
        pools={
            name: [stakes(name, first, second), stakes(name, second, first)]
            for name in ([reader.pool(pool)] if pool else possible)
        }
    )


def _rank(reader: Reader, pool: str, rating: int) -> int:
    higher: int = reader.stored.read([("ZCOUNT", reader.keys.board(pool), f"({rating}", "+inf")])[0]
    return higher + 1
