"""Changing one account: its rating, its name, hiding, banning and merging."""

from collections.abc import Iterable, Iterator
from typing import Any

from rating_worker.errors import RatingError
from rating_worker.ledger.state import Account
from rating_worker.operations.games import NOT_SEEN_YET, require_read
from rating_worker.operations.sending import Effect, Sender, id_of_part, new_event
from rating_worker.queries.items import rated_games_of
from rating_worker.queries.reader import Reader, look


def set_rating(sender: Sender, **fields: Any) -> Iterable[Effect]:
    """`fields` are those of `rating.set`."""
    event, player_id = sender.event("rating.set", **fields), fields["player_id"]
    may_be_hidden = fields.get("name") and sender.realm.head().origin
    if may_be_hidden and look(sender.realm, lambda it: it.state().account(player_id).hidden):
        sender.remark(f"{player_id!r} is hidden, and so keeps no name.")
    return sender.send_one(event)


def rename(sender: Sender, player_id: str, name: str) -> Iterable[Effect]:
    event = sender.event("player.renamed", player_id=player_id, name=name)
    if _look_up(sender, player_id).hidden:
        raise RatingError(f"{player_id!r} is hidden, and so keeps no name. Unhide them first.")
    return sender.send_one(event)


def hide(sender: Sender, player_id: str, hidden: bool) -> Iterable[Effect]:
    event = sender.event("player.hidden", player_id=player_id, hidden=hidden)
    _look_up(sender, player_id)
    return sender.send_one(event)


def merge(sender: Sender, old: str, new: str) -> Iterable[Effect]:
    event = sender.event("player.merged", player_id=old, into=new)
    for player_id in old, new:
        _look_up(sender, player_id)
    return sender.send_one(event)


def unban(sender: Sender, player_id: str) -> Iterable[Effect]:
    event = sender.event("player.banned", player_id=player_id, banned=False)
    _look_up(sender, player_id)
    return sender.send_one(event)


def ban(sender: Sender, player_id: str, refund: bool) -> Iterator[Effect]:
    event = sender.event("player.banned", player_id=player_id)
    _look_up(sender, player_id)
    # The ban goes first, so that no game is rated after the refunds have been worked out.
    (effect,) = sender.send_one(event)
    yield effect
    if not refund or effect.outcome == "rejected":
        return
    if effect.outcome == "unchanged" and not look(
        sender.realm, lambda it: _is_banned(it, player_id)
    ):
        # This repeats a ban that has been lifted since.
        return
    patience = sender.wait_seconds if sender.dry_run else 0
    require_read(sender.realm, player_id, patience, effect.log_id)
    games = look(sender.realm, lambda reader: list(_games_to_refund(reader, player_id)))
    if not games:
        sender.remark(
            "There is nothing to refund: nobody lost points in a game with them, or all have them "
            "back."
        )
    yield from sender.send(
        new_event(
            "game.annulled",
            id_of_part(sender.event_id, game_id),
            game_id=game_id,
            refund_of=player_id if has_other_winners else None,
        )
        for game_id, has_other_winners in games
    )


def _games_to_refund(reader: Reader, player_id: str) -> Iterator[tuple[str, bool]]:
    """Yields the id of each game to refund, and whether another player won points in it.

    A game is refunded if another player lost points in it. It can be annulled as a whole only if no
    other player won any.
    """
    own_ids = reader.person(player_id)
    for game in rated_games_of(reader, player_id):
        others = [it for it in game.seated_stakes if it.counts and it.account not in own_ids]
        if game.is_refunded_of(own_ids):
            continue
        # If the game was refunded for another ban, this player's winnings may still need taking
        # back.
        if game.refunds_of or any(stake.move.delta < 0 for stake in others):
            yield game.verdict.game_id, any(max(it.move.delta, it.points) > 0 for it in others)


def _is_banned(reader: Reader, player_id: str) -> bool:
    return reader.account(reader.person(player_id)[0]).banned


def _look_up(sender: Sender, player_id: str) -> Account:
    """Returns the player's account, following merges. Warns if the id is merged or unknown."""
    state = look(sender.realm, lambda reader: reader.state())
    holder = state.holder(player_id)
    if holder != player_id:
        sender.remark(f"{player_id!r} has been merged into {holder!r}.")
    elif not state.account(player_id).latest_record:
        sender.remark(NOT_SEEN_YET.format(player_id))
    return state.account(holder)
