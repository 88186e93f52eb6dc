"""What merging one account into another does."""

from collections.abc import Mapping

from msgspec.structs import replace

from rating_schemas import PlayerMerged
from rating_worker.errors import Rejected
from rating_worker.ledger.corrections import annul
from rating_worker.ledger.names import forget_names, set_name
from rating_worker.ledger.outcome import Outcome, Step, adjustments_of
from rating_worker.ledger.records import Record
from rating_worker.ledger.state import Account
from rating_worker.ledger.vacancy import vacate_if_empty
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.problems import quoted
from rating_worker.rules.standing import Standing

_MOST_GAMES_NAMED = 10


def merge(
    state: WorkingState, event: PlayerMerged, log_id: str, decided: Mapping[str, bool] | None = None
) -> Outcome:
    """A recompute passes `decided`: its first fold's result of `whose_rating_stays`."""
    old_id, new_id = event.player_id, state.holder(event.into)
    old, new = state.account(old_id), state.account(new_id)
    if old.merged_into and state.holder(old_id) == new_id:
        return Outcome("correction")
    if old.merged_into or old_id == new_id:
        field, merged = ("player_id", old_id) if old.merged_into else ("into", event.into)
        raise Rejected(
            f"{field}: {quoted(merged)} has been merged into {quoted(state.holder(merged))}; "
            "name two accounts that still stand apart"
        )
    has_a_kind = [bool(each.standings or each.vacant) for each in (old, new)]
    if all(has_a_kind) and old.computer != new.computer and decided is None:
        raise Rejected("into: only one of the two is a computer; merge two of one kind")

    annulments = _annul_games_between(state, old_id, new_id, log_id, event.actor)
    by_games = whose_rating_stays(old, new)
    record = Record(
        "merge", log_id, state.entry_time(log_id), {}, note=event.reason, actor=event.actor
    )
    record.kept_old = by_games | dict(decided or state.origin.merges_as_decided.get(log_id, {}))
    if log_id in state.origin.merges_as_decided and record.kept_old != by_games:
        state.merges_overruled.add(log_id)
    also = _in_words(annulments, old, new, record.kept_old)
    had_a_standing = set(new.standings)
    steps = _join_standings(state, old_id, new_id, record.kept_old, log_id)
    new.computer = new.computer if has_a_kind[1] else old.computer
    _join_accounts(state, old_id, new_id)
    record.adjustments = adjustments_of(steps)
    state.write(record, steps, [new_id, old_id])
    for step in steps:
        vacate_if_empty(state, new_id, step.pool)
    state.relist(new_id)
    # As with `rating.set`, creating a standing announces nothing.
    announced = [step for step in steps if step.pool in had_a_standing]
    return Outcome("correction", record, announced, also=also, earlier=annulments)


def whose_rating_stays(old: Account, new: Account) -> dict[str, bool]:
    """Pool -> True if the old account's rating is kept, as it is if it rests on more games."""

    def weight(account: Account, pool: str) -> int:
        return account.standings[pool].games if account.has_rating(pool) else -1

    news = [*new.standings, *new.vacant]
    return {
        pool: pool not in news or weight(old, pool) > weight(new, pool)
        for pool in [*old.standings, *old.vacant, *news]
    }


def _annul_games_between(
    state: WorkingState, old_id: str, new_id: str, log_id: str, actor: str | None
) -> list[Outcome]:
    def games_played(player_id: str) -> int:
        return sum(held.games for held in state.account(player_id).standings.values())

    if not (state.account(old_id).standings and state.account(new_id).standings):
        return []
    shorter, people = min(old_id, new_id, key=games_played), [*map(state.ids_of, (old_id, new_id))]
    between = [
        game
        for game in state.journal.games(state.records_of(shorter, state.account(shorter)))
        if game.stands_as_rated and game.verdict.opposing_seats(*people)
    ]
    annulments, note = [], "Its players were merged into one."
    # Annul the latest game first, so that each annulment can restore the deviation before its game.
    for game in sorted(between, key=lambda game: -game.first.number):
        record = Record("annulment", log_id, state.entry_time(log_id), {}, note=note, actor=actor)
        annulments.append(annul(state, game, record))
    return annulments


def _join_standings(
    state: WorkingState, old_id: str, new_id: str, kept_old: Mapping[str, bool], log_id: str
) -> list[Step]:
    old, new, steps = state.account(old_id), state.account(new_id), []
    for pool, old_stays in kept_old.items():
        winner, loser = (old, new) if old_stays else (new, old)
        loser.dropped_at = {**loser.dropped_at, pool: state.journal.length + 1}
        both = [each.standings[pool] for each in (old, new) if pool in each.standings]
        if not both or (pool not in old.standings and not old_stays):
            continue
        model = state.model_in(pool)
        # After a recompute, the rating that stays may rest on no game.
        joined = _summed(winner.standings.get(pool) or model.start(), both)
        joined = model.judged(replace(joined, log_id=log_id))
        before = new.standings.get(pool) or model.start()
        steps.append(Step(new_id, pool, None, before, joined, "player"))
        if old.has_rating(pool):
            state.count_player(pool, -1)
        state.changes.pools[pool][old_id] = old
    return steps


def _summed(kept: Standing, both: list[Standing]) -> Standing:
    return replace(
        kept,
        games=sum(each.games for each in both),
        wins=sum(each.wins for each in both),
        draws=sum(each.draws for each in both),
        losses=sum(each.losses for each in both),
        peak=max(each.peak for each in (kept, *both)),
    )


def _join_accounts(state: WorkingState, old_id: str, new_id: str) -> None:
    old, new = state.account(old_id), state.account(new_id)
    for player_id, account in ((old_id, old), (new_id, new)):
        state.changes.former_names.setdefault(player_id, account.name)
    state.totals.bans -= old.banned and new.banned
    new.banned, new.hidden = new.banned or old.banned, new.hidden or old.hidden
    if old.name and not (new.name or new.hidden):
        set_name(state, new_id, old.name)
        new.replaced_names = old.replaced_names
    for table in (None, *old.last_rated_in):
        if time := old.last_rated(table):
            new.note_rated(table, max(time, new.last_rated(table) or time))
    new.absorbed += (old_id, *old.absorbed)
    new.declared = tuple(dict.fromkeys(new.declared + old.declared))
    new.vacant += tuple(it for it in old.vacant if it not in new.vacant and it not in new.standings)
    new.recent = old.recent = None
    old.standings, old.declared, old.vacant, old.absorbed = {}, (), (), ()
    old.name_when_merged = old.name
    old.name, old.replaced_names, old.banned, old.merged_into = None, (), False, new_id
    state.totals.merges += 1
    if new.hidden:
        forget_names(state, new_id)


def _in_words(
    annulments: list[Outcome], old: Account, new: Account, kept_old: Mapping[str, bool]
) -> list[str]:
    found = []
    if game_ids := [each.record.game_id for each in reversed(annulments) if each.record]:
        named = ", ".join(map(str, game_ids[:_MOST_GAMES_NAMED]))
        more = ", ..." if len(game_ids) > _MOST_GAMES_NAMED else "."
        games = "1 game" if len(game_ids) == 1 else f"{len(game_ids):,} games"
        found.append(f"First annulled {games} between the two: {named}{more}")
    for pool in (pool for pool in kept_old if old.has_rating(pool) and new.has_rating(pool)):
        ratings = [
            f"old account's {old.standings[pool].rating}",
            f"new account's {new.standings[pool].rating}",
        ]
        dropped, kept = ratings[::-1] if kept_old[pool] else ratings
        found.append(f"In {pool}, the {kept} stays, and the {dropped} is dropped.")
    for flag in ("banned", "hidden"):
        if getattr(old, flag) and not getattr(new, flag):
            found.append(f"The merged account is {flag}, as the old one was.")
    return found
