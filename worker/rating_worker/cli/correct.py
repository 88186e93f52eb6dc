"""Commands that send a correction, wait briefly for the worker, and say what it did."""

import uuid
from typing import Annotated, Any, Literal

import typer
from msgspec.structs import asdict
from pydantic import ValidationError

from rating_schemas import InboundEvent
from rating_worker.cli.lookup import GameId, PlayerId
from rating_worker.cli.options import DryRun, Json, Where, field_values, flag, setting, time_or_none
from rating_worker.cli.output import note, say, show_json
from rating_worker.errors import SettingError
from rating_worker.ledger.entries import MODELS
from rating_worker.maintenance import corrections
from rating_worker.maintenance.corrections import Effect
from rating_worker.queries.reader import look
from rating_worker.rules.problems import describe
from rating_worker.store.realm import Realm

Wait = Annotated[float, setting("wait", "How long to wait for the worker.", "SECONDS", min=0)]
Reason = Annotated[str | None, flag("reason", "Shown in the players' history.", "TEXT")]
EventId = Annotated[
    str | None, flag("event-id", "Makes running this again safe: an id counts once.", "ID")
]
DEFAULT_WAIT = 3.0


def annul(
    where: Where,
    game_ids: Annotated[list[str] | None, typer.Argument(metavar="[GAME_ID]...")] = None,
    player: Annotated[str | None, flag("player", "All rated games of this player.", "ID")] = None,
    since: Annotated[str | None, flag("since", "That ended at or after this.", "TIME")] = None,
    until: Annotated[str | None, flag("until", "That ended before this.", "TIME")] = None,
    reason: Reason = None,
    dry_run: DryRun = False,
    wait: Wait = DEFAULT_WAIT,
    as_json: Json = False,
) -> None:
    """Take back the points that games moved.

    A time without an offset is in UTC, and a date alone is its midnight.

    Examples:
      rating-worker annul g1 g2 --reason "server bug"
      rating-worker annul --player mal --since 2026-03-01 --until 2026-04-01 --dry-run
    """
    if bool(game_ids) == (player is not None) or (game_ids and (since or until)):
        raise SettingError("Give game ids, or --player with --since and --until, but not both.")
    start, end = time_or_none("--since", since), time_or_none("--until", until)
    if start and end and start >= end:
        raise SettingError("--since is not before --until, so no game lies between. Swap them.")
    with where.open() as realm:
        if player is not None:
            game_ids = look(
                realm, lambda reader: corrections.rated_games_of(reader, player, start, end)
            )
        # With an event id, a game that a correction brought back can be annulled again.
        events = [
            new_event("game.annulled", None, game_id=game_id, reason=reason)
            for game_id in dict.fromkeys(game_ids or ())
        ]
        if not events:
            note("This player has no rated game to annul in that time.")
        if dry_run:
            _report(look(realm, lambda reader: corrections.foresee(reader, events)), as_json)
        else:
            send_and_report(realm, events, wait, as_json)


def correct(
    where: Where,
    game_id: GameId,
    fields: Annotated[
        list[str],
        typer.Argument(metavar="FIELD=VALUE...", help="The whole game, as in game.ended."),
    ],
    reason: Reason = None,
    event_id: EventId = None,
    wait: Wait = DEFAULT_WAIT,
    as_json: Json = False,
) -> None:
    """Take back what a game moved, and judge the right version.

    For many games, import a file with --type game.corrected.

    Examples:
      rating-worker correct g1 white=ana black=ben result=black rated=true \\
        half_moves=41 clock_seconds=300
    """
    given = field_values("correct", fields)
    known = [n for n in MODELS["game.ended"].model_fields if n not in ("type", "game_id")]
    if unknown := sorted(set(given) - set(known)):
        raise SettingError(f"A game has no field {unknown[0]!r}. Use {', '.join(known)}.")
    event = new_event("game.corrected", event_id, game_id=game_id, reason=reason, **given)
    with where.open() as realm:
        send_and_report(realm, [event], wait, as_json)


def set_rating(
    where: Where,
    player_id: PlayerId,
    pool: Annotated[str, typer.Argument(metavar="POOL")],
    rating: Annotated[int, typer.Argument(metavar="RATING")],
    games: Annotated[
        int | None, flag("games", "Required for an account's new standing.", "N")
    ] = None,
    wins: Annotated[int | None, flag("wins", "Else as they were.", "N")] = None,
    draws: Annotated[int | None, flag("draws", "Else as they were.", "N")] = None,
    losses: Annotated[int | None, flag("losses", "Else as they were.", "N")] = None,
    peak: Annotated[int | None, flag("peak", "Else at least the rating.", "N")] = None,
    deviation: Annotated[float | None, flag("deviation", "Glicko-2 only.", "N")] = None,
    name: Annotated[str | None, flag("name", "The display name.", "TEXT")] = None,
    kind: Annotated[Literal["account", "computer"] | None, flag("kind", "Else as it was.")] = None,
    if_absent: Annotated[bool, flag("if-absent", "Leave an existing standing alone.")] = False,
    reason: Reason = None,
    event_id: EventId = None,
    wait: Wait = DEFAULT_WAIT,
    as_json: Json = False,
) -> None:
    """Set a standing, or list a computer player.

    Examples:
      rating-worker set ana fast 1650 --games 120 --reason "from the old site"
      rating-worker set bot-3 fast 1800 --kind computer --name "Level 3"
    """
    counts = {"games": games, "wins": wins, "draws": draws, "losses": losses, "peak": peak}
    about = {"name": name, "kind": kind, "if_absent": if_absent, "reason": reason}
    standing = {"player_id": player_id, "pool": pool, "rating": rating, "deviation": deviation}
    event = new_event("rating.set", event_id, **standing, **counts, **about)
    with where.open() as realm:
        send_and_report(realm, [event], wait, as_json)


def hide(
    where: Where, player_id: PlayerId, wait: Wait = DEFAULT_WAIT, as_json: Json = False
) -> None:
    """Take a player off every board, and forget their display name.

    Examples:
      rating-worker hide mal
    """
    _set_hidden(where, player_id, True, wait, as_json)


def unhide(
    where: Where, player_id: PlayerId, wait: Wait = DEFAULT_WAIT, as_json: Json = False
) -> None:
    """Put a hidden player back on the boards.

    Examples:
      rating-worker unhide mal
    """
    _set_hidden(where, player_id, False, wait, as_json)


def _set_hidden(where: Where, player_id: str, hidden: bool, wait: float, as_json: bool) -> None:
    event = new_event("player.hidden", None, player_id=player_id, hidden=hidden)
    with where.open() as realm:
        if not look(realm, lambda reader: reader.stored.accounts([player_id])):
            note(f"No game of {player_id!r} has been seen yet. Ids are case-sensitive.")
        send_and_report(realm, [event], wait, as_json)


def new_event(event_type: str, event_id: str | None, **fields: Any) -> InboundEvent:
    try:
        event: InboundEvent = MODELS[event_type](event_id=event_id or uuid.uuid4().hex, **fields)
    except ValidationError as error:
        raise SettingError(f"{describe(error)}.") from None
    return event


def send_and_report(
    realm: Realm,
    events: list[InboundEvent],
    wait: float,
    as_json: bool,
    append: corrections.Append | None = None,
) -> None:
    if realm.checkpoint().origin is None:
        note(f"No worker has run on the realm {realm.name!r} yet. Check --realm and --redis.")
    _report(corrections.send(realm, events, wait, append), as_json)


def _report(effects: list[Effect], as_json: bool) -> None:
    if as_json:
        # A shift is stored as an array, and would print as one.
        show_json([vars(e) | {"changes": list(map(asdict, e.changes))} for e in effects])
    for effect in () if as_json else effects:
        event = effect.event
        subject = getattr(event, "game_id", None) or getattr(event, "player_id", "")
        detail = {
            "applied": "applied",
            "foreseen": "would be applied",
            "unchanged": "no change; it is so already",
            "rejected": f"rejected; {effect.error}",
            "queued": f"queued as {effect.log_id}; a worker will apply it",
        }[effect.outcome]
        say(f"{f'{event.type} {subject}'.strip()}: {detail}")
        for shift in effect.changes:
            old = shift.rating - shift.delta
            say(f"  {shift.player_id} in {shift.pool}: {old} to {shift.rating} ({shift.delta:+})")
    if any(effect.outcome == "rejected" for effect in effects):
        raise typer.Exit(1)
