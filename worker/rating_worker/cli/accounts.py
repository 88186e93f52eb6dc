"""Commands that change an account: hide, rename, ban and merge."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated

import typer

from rating_worker.cli.correct import require_read
from rating_worker.cli.lookup import PlayerId
from rating_worker.cli.options import Where, flag
from rating_worker.cli.output import note
from rating_worker.cli.sending import EventId, Reason, Sending, new_event
from rating_worker.errors import RatingError
from rating_worker.ledger.state import Account
from rating_worker.maintenance import targets
from rating_worker.maintenance.corrections import Effect
from rating_worker.queries.reader import look
from rating_worker.store.realm import Realm


def hide(where: Where, player_id: PlayerId, sending: Sending) -> None:
    """Take a player off every board, and forget their display name.

    Examples:
      rating-worker hide mal
    """
    _change(where, sending, "player.hidden", player_id, hidden=True)


def unhide(where: Where, player_id: PlayerId, sending: Sending) -> None:
    """Put a hidden player back on the boards.

    Examples:
      rating-worker unhide mal
    """
    _change(where, sending, "player.hidden", player_id, hidden=False)


def rename(
    where: Where,
    player_id: PlayerId,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new display name.")],
    sending: Sending,
    event_id: EventId = None,
) -> None:
    """Change a player's display name, and nothing else.

    Examples:
      rating-worker rename ana "Ana Ruiz"
    """
    event = new_event("player.renamed", event_id, player_id=player_id, name=name)
    with where.open() as realm:
        if _account(realm, player_id).hidden:
            raise RatingError(f"{player_id!r} is hidden, and so keeps no name. Unhide them first.")
        sending.report(sending.effects(realm, [event], event_id))


def ban(
    where: Where,
    player_id: PlayerId,
    sending: Sending,
    refund: Annotated[
        bool, flag("refund", "Also give everybody back what they lost in games with them.")
    ] = False,
    reason: Reason = None,
    event_id: EventId = None,
) -> None:
    """Take a player off every board, and stop rating their games.

    Examples:
      rating-worker ban mal --reason "engine use" --refund --dry-run
    """
    event = new_event("player.banned", event_id, player_id=player_id, reason=reason)

    def effects(realm: Realm) -> Iterator[Effect]:
        # The ban goes first, so that no game is rated after the refund has been worked out.
        (effect,) = sending.effects(realm, [event], event_id)
        yield effect
        if not refund or effect.outcome == "rejected":
            return
        require_read(realm, player_id, sending.wait if sending.dry_run else 0, effect.log_id)
        games = look(realm, lambda reader: list(targets.refunds_for(reader, player_id)))
        if not games:
            note("Nobody lost points in a game with them, so there is nothing to refund.")
        refunds = (
            new_event("game.annulled", None, game_id=id_, losses_only=has_winners)
            for id_, has_winners in games
        )
        # A trial forgets the ban, which says whose winnings go, so it is tried again first.
        tried_first = [event] * sending.dry_run
        yield from islice(
            sending.effects(realm, chain(tried_first, refunds)), len(tried_first), None
        )

    with where.open() as realm:
        _account(realm, player_id)
        sending.report(effects(realm), about=player_id)


def unban(where: Where, player_id: PlayerId, sending: Sending, event_id: EventId = None) -> None:
    """Rate and list a banned player again. What was refunded stays so.

    Examples:
      rating-worker unban mal
    """
    _change(where, sending, "player.banned", player_id, event_id, banned=False)


def merge(
    where: Where,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The account that goes.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The account that stays.")],
    sending: Sending,
    reason: Reason = None,
    event_id: EventId = None,
) -> None:
    """Make two accounts one. It cannot be undone.

    It first annuls the games between the two. In each pool, NEW then gets the rating that rests on
    more games, the summed counts and the higher peak. It is banned or hidden if either was.

    Examples:
      rating-worker merge ana-old ana --dry-run
    """
    event = new_event("player.merged", event_id, player_id=old, into=new, reason=reason)
    with where.open() as realm:
        for player_id in old, new:
            _account(realm, player_id)
        sending.report(sending.effects(realm, [event], event_id))


def _change(
    where: Where,
    sending: Sending,
    event_type: str,
    player_id: str,
    event_id: str | None = None,
    **fields: bool,
) -> None:
    event = new_event(event_type, event_id, player_id=player_id, **fields)
    with where.open() as realm:
        _account(realm, player_id)
        sending.report(sending.effects(realm, [event], event_id))


def _account(realm: Realm, player_id: str) -> Account:
    """The one that an event with this id is for. Says so if that may not be what was meant."""
    state = look(realm, lambda reader: reader.state())
    holder = state.holder(player_id)
    if holder != player_id:
        note(f"{player_id!r} has been merged into {holder!r}.")
    elif not state.account(player_id).latest_record:
        note(f"No game of {player_id!r} has been seen yet. Ids are case-sensitive.")
    return state.account(holder)
