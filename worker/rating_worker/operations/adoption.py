"""Appends a `ruleset.adopted` event, if the existing standings can carry over to the new rules."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from rating_schemas import RulesetAdopted
from rating_worker.errors import RatingError, Rejected
from rating_worker.ledger.fold import adopted_ruleset
from rating_worker.operations.sending import Effect, Sender, new_event
from rating_worker.operations.waiting import unread_events, wait_until_applied
from rating_worker.queries.reader import Reader, look
from rating_worker.rules.ruleset import Ruleset
from rating_worker.rules.seasons import all_time_pool, season_of
from rating_worker.store.state.claim import Claim
from rating_worker.store.state.live import players_rated_under
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.entries import Fields

# Even with `--wait 0`, a running worker gets this long to catch up.
_LEAST_PATIENCE_SECONDS = 1.0


def adopt(sender: Sender, ruleset: Ruleset) -> Iterable[Effect]:
    if sender.dry_run:
        look(sender.realm, lambda reader: check_carry_over(reader, ruleset))
    event = new_event("ruleset.adopted", None, ruleset=ruleset.definition())
    return sender.send([event], append=partial(_append, sender.realm, ruleset, sender.wait_seconds))


def _append(
    realm: Realm, ruleset: Ruleset, wait_seconds: float, entries: Sequence[Fields]
) -> list[str]:
    (adoption,) = entries
    with Claim(realm, "ruleset adopt") as claim:
        live, _ = realm.started()
        deadline = time.monotonic() + max(wait_seconds, _LEAST_PATIENCE_SECONDS)

        def wait_for_worker(log_id: str) -> None:
            look(realm, lambda reader: check_carry_over(reader, ruleset, floor_too=False))
            if wait_until_applied(realm, log_id, deadline - time.monotonic()):
                return
            raise RatingError(
                "Entries wait in the log, and the standings that they make may not carry over to "
                f"{ruleset.name}. Let a worker rate them first, then run this again."
            )

        last_id = realm.log.view(live.position).last_id
        waiting, _ = _rules_ahead(realm, live, last_id)
        if any(not _fits(rules, ruleset) or _raises_floor(rules, ruleset) for rules in waiting):
            wait_for_worker(last_id)
        began = time.monotonic()
        look(realm, lambda reader: check_carry_over(reader, ruleset))
        deadline += time.monotonic() - began

        # Games keep arriving. If the rules in force could create a standing that does not fit the
        # new rules, append only if the log has not grown since it was checked.
        while True:
            live = realm.head()
            look(realm, lambda reader: check_carry_over(reader, ruleset, floor_too=False))
            last_id = realm.log.view(live.position).last_id
            waiting, latest = _rules_ahead(realm, live, last_id)
            if all(_fits(rules, ruleset) for rules in waiting) and (
                log_id := claim.append(adoption, None if _fits(latest, ruleset) else last_id)
            ):
                return [log_id]
            wait_for_worker(last_id)


def _rules_ahead(realm: Realm, live: Head, through: str) -> tuple[list[Ruleset], Ruleset]:
    """The rulesets that unread entries will be applied by, and the one in force after them."""
    used: list[Ruleset] = []
    in_force = live.ruleset
    for event in unread_events(realm, live.position, through):
        if isinstance(event, RulesetAdopted):
            with suppress(Rejected):
                in_force = adopted_ruleset(event)
        elif not used or used[-1] is not in_force:
            used.append(in_force)
    return used, in_force


def _fits(old: Ruleset, new: Ruleset) -> bool:
    """Whether the new rules have a place for every standing that the old ones could make."""
    games = ["any game", *new.tables]
    by_game = [*games, *(f"{game}.{speed}" for game in games for speed in old.pools.speeds)]
    pools = filter(old.can_have, [*old.named_pools, *by_game])
    return not any(_misfits(old, new, list(pools)))


def _raises_floor(old: Ruleset, new: Ruleset) -> bool:
    pairs = ((old.for_game(it), new.for_game(it)) for it in (None, *old.tables, *new.tables))
    floors = ((before.lowest_rating, after.lowest_rating) for before, after in pairs)
    return any(after is not None and (before is None or before < after) for before, after in floors)


def _misfits(old: Ruleset, new: Ruleset, pools: list[str]) -> Iterator[str]:
    by_speed = set(old.pools.named) - {"overall"}
    for pool in pools:
        before, after = old.for_pool(pool), new.for_pool(pool)
        # A pool that the old rules already lack is no reason to refuse the new rules.
        if (
            not season_of(pool)
            and old.can_have(pool)
            and pool not in new.named_pools
            and (pool in by_speed or not new.can_have(pool))
        ):
            yield f"it has no pool {pool!r}"
        if before.model.standing is not after.model.standing and (
            old.can_have(pool) or new.can_have(pool)
        ):
            where = "" if before is old and after is new else f" in {all_time_pool(pool)!r}"
            models = f"[{before.model_key}] and [{after.model_key}]"
            yield f"{models} do not keep the same deviation beside a rating{where}"


def check_carry_over(reader: Reader, ruleset: Ruleset, floor_too: bool = True) -> None:
    """Refuses a ruleset under which existing standings would be stranded or meaningless."""
    pools = reader.totals.pools_in_use
    problems = list(dict.fromkeys(_misfits(reader.ruleset, ruleset, pools)))
    for pool in pools if floor_too else ():
        floor = ruleset.for_pool(pool).lowest_rating
        kept = reader.ruleset.can_have(pool) and ruleset.can_have(pool)
        if kept and floor is not None and (under := players_rated_under(reader.realm, pool, floor)):
            problems.append(f"{under:,} players in {pool!r} are under its floor of {floor}")
    if problems:
        raise RatingError(
            f"Existing standings cannot carry over to {ruleset.name}: {'; '.join(problems)}. "
            "Change the ruleset, or recompute all history with `rating-worker replay --ruleset X`."
        )
