"""Commands that correct games and standings."""

from collections.abc import Iterable
from typing import Annotated, Literal

import typer

from rating_worker.cli.options import (
    ArchiveOption,
    GameId,
    PlayerId,
    Where,
    field_values,
    flag,
    span_of,
)
from rating_worker.cli.sending import Reason, Sending, Why
from rating_worker.errors import SettingError
from rating_worker.operations import accounts, games
from rating_worker.operations.sending import Effect, Sender


def annul(
    where: Where,
    sending: Sending,
    game_ids: Annotated[list[str] | None, typer.Argument(metavar="[GAME_ID]...")] = None,
    player: Annotated[str | None, flag("player", "All rated games of this player.", "ID")] = None,
    tournament: Annotated[str | None, flag("tournament", "All of this event.", "NAME")] = None,
    since: Annotated[str | None, flag("since", "That ended at or after this.", "TIME")] = None,
    until: Annotated[str | None, flag("until", "That ended before this.", "TIME")] = None,
    quiet: Annotated[bool, flag("quiet", "Publish one ratings.rebuilt, and no changes.")] = False,
    reason: Reason = None,
) -> None:
    """Take back the points that games moved.

    A time without an offset is in UTC, and a date alone is its midnight.

    Examples:
      rating-worker annul g1 g2 --reason "server bug"
      rating-worker annul --player mal --since 2026-03-01 --until 2026-04-01 --dry-run
      rating-worker annul --since 2026-03-25T16:00Z --until 2026-03-25T16:20Z --quiet
      rating-worker annul --tournament "Spring Open"
    """
    span = span_of(since, until)
    if bool(game_ids) == bool(player or tournament or span):
        raise SettingError(
            "Give game ids, or any of --player, --tournament, --since and --until, but not both."
        )
    if span and not (player or tournament or (span.since and span.until)):
        raise SettingError("To annul everybody's games, give both --since and --until.")

    def annulling(sender: Sender) -> Iterable[Effect]:
        if game_ids:
            return games.annul(sender, game_ids, quiet)
        return games.annul_where(sender, player, tournament, span, quiet)

    sending.run(where, Why(reason), annulling, player, in_brief=not (game_ids or player))


def correct(
    why: Why,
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
) -> None:
    """Replace a game with its right version.

    For many games, import a file with --type game.corrected.

    Examples:
      rating-worker correct g1 result=draw --amend
      rating-worker correct g1 white=ana black=ben result=black rated=true \\
        half_moves=41 clock_seconds=300
    """
    given = field_values("correct", fields)
    sending.run(where, why, lambda sender: games.correct(sender, game_id, given, amend, archive))


def set_rating(
    why: Why,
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
    deviation: Annotated[
        float | None, flag("deviation", "How unsure it is, if the model has that.", "N")
    ] = None,
    name: Annotated[str | None, flag("name", "The display name.", "TEXT")] = None,
    kind: Annotated[Literal["account", "computer"] | None, flag("kind", "Else as it was.")] = None,
    if_absent: Annotated[bool, flag("if-absent", "Leave an existing standing alone.")] = False,
) -> None:
    """Set a standing, or list a computer player.

    Examples:
      rating-worker set ana fast 1650 --games 120 --reason "from the old site"
      rating-worker set bot-3 fast 1800 --kind computer --name "Level 3"
    """
    counts = {"games": games, "wins": wins, "draws": draws, "losses": losses, "peak": peak}
    about = {"name": name, "kind": kind, "if_absent": if_absent}
    standing = {"player_id": player_id, "pool": pool, "rating": rating, "deviation": deviation}
    sending.run(where, why, lambda it: accounts.set_rating(it, **standing, **counts, **about))
