"""What each correction does to the state. Each rejects, if at all, before it changes anything."""

from collections.abc import Iterable

from msgspec.structs import replace

from rating_schemas import GameAnnulled, GameCorrected, PlayerHidden, RatingSet
from rating_worker.errors import Rejected
from rating_worker.ledger.announcements import SEATS, Step
from rating_worker.ledger.entries import id_time
from rating_worker.ledger.games import judge, rate
from rating_worker.ledger.journal import Adjustment, Record, Verdict
from rating_worker.ledger.state import Adoption
from rating_worker.ledger.working import WorkingState
from rating_worker.rules.arithmetic import SCORES, after_set, after_takeback, newcomer
from rating_worker.rules.classify import check_set
from rating_worker.rules.ruleset import Ruleset


def annul_game(state: WorkingState, event: GameAnnulled, log_id: str) -> str:
    number = _known_game(state, event.game_id)
    versions = list(state.journal.versions(number))
    annulments = sum(version.kind == "annulment" for version in versions)
    # Without an event id, this cannot be told from a resend of the annulment before.
    if versions[0].kind == "annulment" or (annulments and event.event_id is None):
        return "duplicate"
    verdict = versions[0].verdict
    assert verdict
    if verdict.game_class != "rated":
        raise Rejected(
            f"game_id: this game's class is {verdict.game_class}, so it moved no rating; "
            "send game.corrected to change it"
        )
    steps = _take_back(state, verdict, log_id)
    if annulments:
        steps = [replace(step, label=f"{step.label}-{annulments + 1}") for step in steps]
    at = id_time(log_id)
    record = Record("annulment", log_id, at, {}, verdict, _adjustments(steps), number, event.reason)
    state.write(record, verdict.accounts)
    state.announce("annulment", event.game_id, record, steps)
    return "correction"


def correct_game(state: WorkingState, event: GameCorrected, log_id: str) -> None:
    number = _known_game(state, event.game_id)
    verdict, pools = judge(state, event, check_interval=False)
    former = state.journal[number]
    assert former.verdict
    taken_back = [] if former.kind == "annulment" else _take_back(state, former.verdict, log_id)
    at = event.ended_at or id_time(log_id)
    record = Record("correction", log_id, at, {}, verdict, (), number, event.reason)
    rated: list[Step] = []
    if pools:
        rate(state, event, record, pools, rated)

    # A standing that is first taken back and then rated again changes once, by the difference.
    unmatched = {(step.player_id, step.pool): step for step in taken_back}
    by_accounts = [step for step in rated if step.seat is not None and verdict.accounts[step.seat]]
    for step in by_accounts:
        if earlier := unmatched.pop((step.player_id, step.pool), None):
            step.old = earlier.old
    for step in unmatched.values():
        step.label = f"former-{step.label}"
        seated = step.player_id in verdict.accounts
        step.seat = verdict.accounts.index(step.player_id) if seated else None
    record.adjustments = _adjustments([*unmatched.values(), *by_accounts])
    in_history = [v for v in (former.verdict, verdict) if v.game_class in ("rated", "casual")]
    state.write(record, [player for version in in_history for player in version.accounts])
    state.announce("correction", event.event_id, record, [*unmatched.values(), *rated])


def set_rating(state: WorkingState, event: RatingSet, log_id: str) -> None:
    ruleset, player_id, pool = state.ruleset, event.player_id, event.pool
    account = state.account(player_id)
    old = account.standings.get(pool)
    computer = account.computer if event.kind is None else event.kind == "computer"
    check_set(ruleset, event, new_account_standing=old is None and not computer)
    state.check_room_for([pool], "pool")
    if old and event.if_absent:
        return
    account.computer = computer
    state.rename(player_id, event.name)
    new = after_set(ruleset, old, event, computer, log_id)
    if old and new == replace(old, log_id=log_id):
        return
    state.put_standing(player_id, pool, new)
    step = Step(player_id, pool, None, "player", old or newcomer(ruleset), new)
    record = Record("set", log_id, id_time(log_id), {}, None, _adjustments([step]), 0, event.reason)
    state.write(record, [player_id])
    if old:
        state.announce("set", event.event_id, record, [step])


def hide_player(state: WorkingState, event: PlayerHidden, log_id: str) -> None:
    account = state.account(event.player_id)
    if account.hidden != event.hidden:
        state.changes.former_names.setdefault(event.player_id, account.name)
        account.hidden, account.name = event.hidden, None
        for pool in account.standings:
            state.changes.pools[pool].append(event.player_id)
        record = Record("hidden" if event.hidden else "shown", log_id, id_time(log_id), {})
        state.write(record, [event.player_id])


def adopt_ruleset(state: WorkingState, ruleset: Ruleset, log_id: str) -> None:
    state.adopt(ruleset)
    number = state.write(Record("ruleset", log_id, id_time(log_id), {}, note=ruleset.to_json()), ())
    state.totals.adoptions.append(Adoption(number, ruleset.fingerprint()))


def _known_game(state: WorkingState, game_id: str) -> int:
    if number := state.games.get(game_id):
        return number
    raise Rejected("game_id: no such game; check the id, or send the game as game.ended first")


def _take_back(state: WorkingState, verdict: Verdict, log_id: str) -> list[Step]:
    steps = []
    for pool, moves in verdict.moves.items():
        assert verdict.result
        for seat, player_id in enumerate(verdict.accounts):
            if player_id is not None:
                account = state.account(player_id)
                old, score = account.standings[pool], SCORES[verdict.result][seat]
                new = after_takeback(state.ruleset, old, moves[seat].delta, score, log_id)
                state.put_standing(player_id, pool, new)
                steps.append(Step(player_id, pool, seat, SEATS[seat], old, new))
    return steps


def _adjustments(steps: Iterable[Step]) -> tuple[Adjustment, ...]:
    return tuple(
        Adjustment(step.player_id, step.pool, step.new.rating - step.old.rating, step.new.rating)
        for step in steps
        if step.player_id is not None
    )
