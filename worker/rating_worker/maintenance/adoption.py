"""Checks that a realm's standings can carry over to another ruleset."""

from rating_worker.errors import RatingError
from rating_worker.queries.reader import Reader
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.log import BATCH


def check_carry_over(reader: Reader, ruleset: Ruleset) -> None:
    """Refuses a ruleset under which existing standings would be stranded or meaningless."""
    pools, floor = reader.totals.pools, ruleset.lowest_rating
    problems = []
    # A pool that an earlier adoption left behind is no reason to refuse this one.
    in_use = [pool for pool in pools if reader.ruleset.pools.can_have(pool)]
    by_speed = {speed.pool for speed in reader.ruleset.pools.by_speed}
    for pool in in_use:
        if pool not in ruleset.pools.named and (
            pool in by_speed or not ruleset.pools.can_have(pool)
        ):
            problems.append(f"it has no pool {pool!r}")
        elif floor is not None and (under := _players_under(reader, pool, floor)):
            problems.append(f"{under:,} players in {pool!r} are under its floor of {floor}")
    if pools and len(parts := {ruleset.model.own_part, reader.ruleset.model.own_part}) > 1:
        problems.append(f"under only one of the two do standings have {max(parts)}")
    if problems:
        raise RatingError(
            f"Existing standings cannot carry over to {ruleset.name}: {'; '.join(problems)}. "
            "Change the ruleset, or recompute all history with `rating-worker replay --ruleset X`."
        )


def _players_under(reader: Reader, pool: str, floor: int) -> int:
    # Not by the board, which leaves out hidden and some provisional players.
    under, cursor = set(), b"0"
    while True:
        ((cursor, pairs),) = reader.stored.read(
            [("HSCAN", reader.keys.ratings(pool), cursor, "COUNT", BATCH)]
        )
        accounts = reader.stored.accounts(
            [player.decode(errors="replace") for player in pairs[::2]]
        )
        under |= {
            id_ for id_, account in accounts.items() if account.standings[pool].rating < floor
        }
        if cursor == b"0":
            return len(under)
