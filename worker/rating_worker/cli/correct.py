"""Commands that correct games and standings."""

from itertools import chain
from typing import Annotated, Literal

import typer

from rating_schemas import GameAnnulled
from rating_worker.cli.lookup import GameId, PlayerId
from rating_worker.cli.ops import ArchiveOption
from rating_worker.cli.options import Where, field_values, flag, time_or_none
from rating_worker.cli.output import counted, note
from rating_worker.cli.sending import EventId, Reason, Sending, new_event
from rating_worker.errors import RatingError, SettingError
from rating_worker.ledger.corrections import NO_SUCH_GAME
from rating_worker.ledger.entries import MODELS
from rating_worker.maintenance import targets
from rating_worker.maintenance.corrections import Effect
from rating_worker.queries.reader import look
from rating_worker.store.realm import Realm

_LET_IT_BE_READ = "Let a worker catch up, then run this again."


def annul(
    where: Where,
    sending: Sending,
    game_ids: Annotated[list[str] | None, typer.Argument(metavar="[GAME_ID]...")] = None,
    player: Annotated[str | None, flag("player", "All rated games of this player.", "ID")] = None,
    since: Annotated[str | None, flag("since", "That ended at or after this.", "TIME")] = None,
    until: Annotated[str | None, flag("until", "That ended before this.", "TIME")] = None,
    reason: Reason = None,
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
            require_read(realm, player, sending.wait)
            game_ids = look(
                realm,
                lambda reader: [
                    game.verdict.game_id
                    for game in targets.rated_games_of(reader, player)
                    if (start or game.time) <= game.time and (end is None or game.time < end)
                ][::-1],
            )
        if not game_ids:
            note("This player has no rated game to annul in that time.")
        # With an event id, a game that a correction brought back can be annulled again.
        events = (
            new_event("game.annulled", None, game_id=game_id, reason=reason)
            for game_id in (game_ids or () if player else dict.fromkeys(game_ids or ()))
        )
        if player:
            return sending.report(sending.effects(realm, events), about=player)
        # Ids that were typed are all checked before any is sent. A wrong one must not wait in the
        # log for a game that may come under it.
        typed = {event.game_id: event for event in events if isinstance(event, GameAnnulled)}
        unknown = targets.unknown_games(realm, typed)
        refusals = [
            Effect(typed.pop(id_), None, "rejected", error=NO_SUCH_GAME) for id_ in sorted(unknown)
        ]
        return sending.report(chain(sending.effects(realm, typed.values()), refusals))


def require_read(realm: Realm, player_id: str, wait: float, through: str | None = None) -> None:
    """Which of a player's games are rated is known only once the worker has read them."""
    own = set(look(realm, lambda reader: reader.person(player_id)))
    if unread := targets.unread_games(realm, wait, lambda m: bool(own & {*m.accounts}), through):
        raise RatingError(
            f"No game was annulled, since {counted(unread, 'game')} of {player_id!r} would be "
            f"missed: unread in the log. {_LET_IT_BE_READ}"
        )


def correct(
    where: Where,
    game_id: GameId,
    fields: Annotated[
        list[str],
        typer.Argument(metavar="FIELD=VALUE...", help="The whole game, as in game.ended."),
    ],
    sending: Sending,
    amend: Annotated[
        bool, flag("amend", "Change only the fields named. An empty value takes one out.")
    ] = False,
    archive: ArchiveOption = None,
    reason: Reason = None,
    event_id: EventId = None,
) -> None:
    """Replace a game with its right version.

    For many games, import a file with --type game.corrected.

    Examples:
      rating-worker correct g1 result=draw --amend
      rating-worker correct g1 white=ana black=ben result=black rated=true \\
        half_moves=41 clock_seconds=300
    """
    given = field_values("correct", fields)
    known = [n for n in MODELS["game.ended"].model_fields if n not in ("type", "game_id")]
    if unknown := sorted(set(given) - set(known)):
        raise SettingError(f"A game has no field {unknown[0]!r}. Use {', '.join(known)}.")
    with where.open() as realm:
        if amend:
            if targets.unread_games(realm, sending.wait, lambda match: match.game_id == game_id):
                raise RatingError(f"A version of this game waits in the log. {_LET_IT_BE_READ}")
            sent = look(realm, lambda reader: targets.fields_as_sent(reader, game_id, archive))
            given = targets.amended(sent, given)
        event = new_event("game.corrected", event_id, game_id=game_id, reason=reason, **given)
        sending.report(sending.effects(realm, [event], event_id))


def set_rating(
    where: Where,
    player_id: PlayerId,
    pool: Annotated[str, typer.Argument(metavar="POOL")],
    rating: Annotated[int, typer.Argument(metavar="RATING")],
    sending: Sending,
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
        if name and _is_hidden(realm, player_id):
            note(f"{player_id!r} is hidden, and so keeps no name.")
        sending.report(sending.effects(realm, [event], event_id))


def _is_hidden(realm: Realm, player_id: str) -> bool:
    started = realm.checkpoint().origin is not None
    return started and look(realm, lambda reader: reader.state().account(player_id).hidden)
