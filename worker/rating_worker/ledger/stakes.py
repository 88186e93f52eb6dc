"""Changes the effect of a past game on ratings, by replacing its stakes with new ones.

Corrections, annulments and refunds differ only in the stakes that they ask for.
"""

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from rating_worker.ledger.holders import forerunner, was_dropped
from rating_worker.ledger.judging import first_standing, guest_standing, rate_learning
from rating_worker.ledger.outcome import Step, adjustments_of
from rating_worker.ledger.records import Record, Stake, Verdict, move_between
from rating_worker.ledger.vacancy import vacate_if_empty
from rating_worker.ledger.view import GameView, Stage
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.contest import Learned
from rating_worker.rules.match import Match
from rating_worker.rules.models.base import Model, Played, recounted
from rating_worker.rules.seats import seat_labels
from rating_worker.rules.standing import Standing


def rate_version(
    state: WorkingState,
    game: GameView,
    match: Match,
    verdict: Verdict,
    pools: Sequence[str],
    model: Model,
    time: datetime,
) -> tuple[list[Stake], dict[str, Learned]]:
    """Rates a corrected version from the standings before the game. Changes only the verdict.

    Returns the version's stakes, and what each pool would learn from it.
    """
    stakes: list[Stake] = []
    learned: dict[str, Learned] = {}
    for pool in pools:
        seated = {
            seat: _stake_of(state, game, player_id, match.player_ids[seat], pool, model, time)
            for seat, player_id in enumerate(match.accounts)
            if player_id is not None
        }
        before = [
            seated[seat].move.before
            if player_id
            else guest_standing(model, match, seat, pool, time)
            for seat, player_id in enumerate(match.accounts)
        ]
        if model.learns:
            known = ChainMap(game.learned, state.totals.learned)
            after = rate_learning(known, model, before, verdict, pool, time, "", learned)
        else:
            after = model.rate(before, verdict.contest, time, "")
        verdict.moves[pool] = moves = tuple(map(move_between, before, after))
        stakes += (replace(it, seat=n, move=moves[n], counts=True) for n, it in seated.items())
    return after_refunds(state, stakes, game.refunds_of) if game.refunds_of else stakes, learned


def after_refunds(
    state: WorkingState, stakes: Iterable[Stake], refunds_of: Sequence[Collection[str]]
) -> list[Stake]:
    """The stakes after refunds. Each refund names a player, usually a banned one. The game stops
    counting for that player if they won points by it, and for everybody else who lost points.
    """

    def is_void(stake: Stake) -> bool:
        own_ids = set(state.ids_of(state.holder(stake.account)))
        delta = stake.move.delta
        return any(delta < 0 if own_ids.isdisjoint(ids) else delta > 0 for ids in refunds_of)

    return [replace(stake, counts=stake.counts and not is_void(stake)) for stake in stakes]


def set_aside(
    state: WorkingState, record: Record, stakes: Iterable[Stake], reason: str | None
) -> None:
    """Turns a rated version into a casual one, whose stakes keep the standings before the game."""
    assert record.verdict and reason
    record.verdict.game_class, record.verdict.reason, record.verdict.moves = "casual", reason, {}
    record.stakes = tuple(replace(stake, counts=False, points=0) for stake in stakes)
    _note_uncounted(state, record.stakes)


def _note_uncounted(state: WorkingState, stakes: Iterable[Stake]) -> None:
    """Marks pools without a standing as vacant, as if the game had been rated and taken back.

    A recompute never rates such a game, and must still decide later entries the same way.
    """
    for stake in stakes:
        account = state.account(state.holder(stake.account))
        if stake.pool not in account.standings and stake.pool not in account.vacant:
            account.vacant += (stake.pool,)


def settle(
    state: WorkingState,
    game: GameView,
    record: Record,
    stakes: list[Stake],
    model: Model,
    time: datetime,
    members: Iterable[str | None],
) -> list[Step]:
    """Updates the standings to match `stakes`, and writes the record. Returns what changed.

    `model` and `time` are those of the record's verdict. A stake that is left out stops counting.
    """
    verdict, former = record.verdict, game.latest
    assert verdict
    wanted = {(stake.account, stake.pool) for stake in stakes}
    left_out = [it for it in game.seated_stakes if (it.account, it.pool) not in wanted]
    stakes = [*(replace(stake, seat=None, counts=False) for stake in left_out), *stakes]
    former_model = state.rulesets.of(former).model
    was_after = _after(former.verdict, former_model, former.time)
    will_after = _after(verdict, model, time) if record.is_version else was_after
    # By account and pool. Two seats of one team may since have become one account.
    steps: dict[tuple[str, str], Step] = {}
    # A stake in a rating that a merge discarded changes only the game counts. Apply such stakes
    # first, so that the result does not depend on the order of two seats that are now one account.
    for stake in sorted(
        stakes, key=lambda it: not was_dropped(state, it.account, it.pool, game.first.number)
    ):
        earlier = game.stake(stake.account, stake.pool)
        if not (stake.counts or (earlier and earlier.counts)):
            continue
        held = state.holder(stake.account), stake.pool
        if held not in steps:
            steps[held] = _blank_step(state, former, verdict, stake, earlier, held[0])
        was, will = (
            _played(former.verdict, was_after, earlier, stake),
            _played(verdict, will_after, stake, stake),
        )
        its_model = former_model if stake.seat is None else model
        steps[held].new = _revised(
            state, game, record, its_model, steps[held].new, earlier, stake, was, will
        )
    changed = [step for step in steps.values() if step.new != step.old]
    record.stakes, record.adjustments = tuple(stakes), adjustments_of(changed)
    for step in changed:
        step.new = replace(step.new, log_id=record.log_id)
    state.write(record, changed, [*members, *(player_id for player_id, _ in steps)])
    _note_uncounted(state, stakes)
    for player_id, pool in steps:
        vacate_if_empty(state, player_id, pool)
        # The game's time may have changed, and with it who is idle.
        state.changes.pools[pool][player_id] = state.account(player_id)
    return changed


def _stake_of(
    state: WorkingState,
    game: GameView,
    player_id: str,
    sent_as: str | None,
    pool: str,
    model: Model,
    time: datetime,
) -> Stake:
    """The player's stake in the game, or a new one based on today's standing if they had none."""
    known = [stake for each in state.ids_of(player_id) if (stake := game.stake(each, pool))]
    if known:
        # A player has several stakes if two accounts that were in the game have since been merged.
        return max(known, key=lambda stake: (stake.seat is not None, stake.account == sent_as))
    today = state.account(player_id).standings.get(pool)
    today = today or first_standing(model, *_without(state, game, player_id), pool, time)
    account = forerunner(state, player_id, pool, game.first.number)
    return Stake(account, pool, None, move_between(today, today), False, 0)


def _without(
    state: WorkingState, game: GameView, player_id: str
) -> tuple[Mapping[str, Standing], Sequence[str]]:
    """The account's standings and vacant pools without this game, for a season to start from."""
    account = state.account(player_id)
    standings, vacant = dict(account.standings), list(account.vacant)
    for stake in game.seated_stakes:
        if stake.counts and state.holder(stake.account) == player_id:
            held = standings[stake.pool]
            if not was_dropped(state, stake.account, stake.pool, game.first.number):
                standings[stake.pool] = replace(held, rating=held.rating - stake.points)
            if held.games <= 1 and stake.pool not in account.declared:
                vacant.append(stake.pool)
    return standings, vacant


def _after(verdict: Verdict, model: Model, time: datetime) -> dict[str, list[Standing]]:
    """For each pool and seat, the standing just after this version."""
    return {pool: model.rate(*verdict.found_in(pool), time, "") for pool in verdict.moves}


def _played(
    verdict: Verdict, after: Mapping[str, list[Standing]], stake: Stake | None, found: Stake
) -> Played:
    if stake is None or stake.seat is None or not stake.counts:
        return Played(found.move.before, None)
    return Played(after[stake.pool][stake.seat], verdict.contest.finishes[stake.seat])


def _blank_step(
    state: WorkingState,
    former: Stage,
    verdict: Verdict,
    stake: Stake,
    earlier: Stake | None,
    player_id: str,
) -> Step:
    """A step for this stake whose old and new standings are both the current one."""
    now = state.account(player_id).standings.get(stake.pool)
    now = now or state.model_in(stake.pool).judged(stake.move.before)
    if stake.seat is not None:
        return Step(
            player_id, stake.pool, stake.seat, now, now, seat_labels(verdict.contest)[stake.seat]
        )
    assert earlier and earlier.seat is not None
    label = f"former-{seat_labels(former.verdict.contest)[earlier.seat]}"
    return Step(player_id, stake.pool, verdict.seat_of([player_id]), now, now, label)


def _revised(
    state: WorkingState,
    game: GameView,
    record: Record,
    model: Model,
    now: Standing,
    earlier: Stake | None,
    stake: Stake,
    was: Played,
    will: Played,
) -> Standing:
    """The standing once `stake` replaces `earlier`. Also updates `stake.points`."""
    stake.points, today = earlier.points if earlier else 0, state.ruleset.for_pool(stake.pool)
    if was == will:
        return now
    if was_dropped(state, stake.account, stake.pool, game.first.number):
        return today.model.judged(recounted(now, was.finish, will.finish))
    points = game.points_for(stake) - stake.points
    if record.kind == "refund" and stake.move.delta < 0:
        points = max(points, 0)
    if (floor := today.lowest_rating) is not None:
        points = max(points, min(floor - now.rating, 0))
    stake.points += points
    return today.model.judged(model.revised(now, was, will, points))
