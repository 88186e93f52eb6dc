"""Annulling and correcting games."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from rating_schemas import InboundEvent
from rating_worker.errors import RatingError, SettingError
from rating_worker.ledger.corrections import NO_SUCH_GAME
from rating_worker.ledger.view import GameView
from rating_worker.operations.sending import Effect, Sender, id_of_part, new_event
from rating_worker.operations.waiting import unread_events, wait_until_applied
from rating_worker.queries.games import known_game
from rating_worker.queries.items import rated_games_of
from rating_worker.queries.reader import Reader, look
from rating_worker.queries.spans import Span, records_since
from rating_worker.queries.tournaments import games_of
from rating_worker.queries.versions import fields_as_sent
from rating_worker.rules.match import Match
from rating_worker.store.state.realm import Realm
from rating_worker.wire.entries import MODELS
from rating_worker.wire.ids import START
from rating_worker.words import counted

NOT_SEEN_YET = "No game of {!r} has been seen yet. Ids are case-sensitive."
_LET_IT_BE_READ = "Let a worker catch up, then run this again."


def annul(sender: Sender, game_ids: Sequence[str], quiet: bool = False) -> Iterable[Effect]:
    """Annuls games. Refuses unknown ids, which the worker would hold against a future game.

    `quiet` publishes one `ratings.rebuilt` in place of the changes.
    """
    # With an event id, a game that a correction brought back can be annulled again.
    events = (_annulment(sender, id_, id_of_part(sender.event_id, id_)) for id_ in game_ids)
    by_id = {getattr(event, "game_id", ""): event for event in events}
    refusals = [
        Effect(by_id.pop(game_id), None, "rejected", error=NO_SUCH_GAME)
        for game_id in sorted(_unknown_games(sender.realm, by_id))
    ]
    players = _count_players(sender.realm, list(by_id)) if quiet else None
    return chain(sender.send(by_id.values(), quiet_for_players=players), refusals)


def annul_where(
    sender: Sender, player_id: str | None, tournament: str | None, span: Span, quiet: bool = False
) -> Iterable[Effect]:
    """Annuls the rated games that match all of the given player, tournament and time span."""
    realm, event_id = sender.realm, sender.event_id

    def is_meant(label: str | None, time: datetime) -> bool:
        return tournament in (None, label) and time in span

    def chosen(reader: Reader) -> Iterator[tuple[int, str]]:
        if player_id:
            games: Iterable[GameView] = rated_games_of(reader, player_id)
        elif tournament:
            games = games_of(reader, tournament)
        else:
            games = reader.journal.games(records_since(reader, span.since))
        for game in games:
            if game.stands_as_rated and is_meant(game.verdict.tournament, game.time):
                yield game.first.number, game.verdict.game_id

    if event_id and look(realm, lambda reader: reader.stored.event_ids([event_id])):
        sender.remark("This was done before, and counts once.")
        return ()
    if player_id:
        require_read(realm, player_id, sender.wait_seconds)
    elif unread := _unread_games(
        realm,
        sender.wait_seconds,
        lambda it: is_meant(it.tournament, it.ended_at or datetime.now(UTC)),
    ):
        raise RatingError(
            f"No game was annulled, since {counted(unread, 'game')} would be missed: unread in "
            f"the log. {_LET_IT_BE_READ}"
        )
    # Annul the latest game first, so that each annulment can restore the deviation before its game.
    game_ids = [id_ for _, id_ in look(realm, lambda it: sorted(chosen(it), reverse=True))]
    if not game_ids:
        sender.remark("There is no rated game to annul there.")
    # The first event carries the request's own id, which the check above uses to detect a repeat.
    events = (
        _annulment(sender, id_, id_of_part(event_id, id_) if n else event_id)
        for n, id_ in enumerate(game_ids)
    )
    return sender.send(events, quiet_for_players=_count_players(realm, game_ids) if quiet else None)


def _annulment(sender: Sender, game_id: str, event_id: str | None) -> InboundEvent:
    return new_event("game.annulled", event_id, game_id=game_id, reason=sender.reason)


def _count_players(realm: Realm, game_ids: list[str]) -> int:
    def count(reader: Reader) -> int:
        games = reader.games_in_batches(game_ids)
        return len({id_ for game in games for id_ in game.verdict.accounts if id_})

    return look(realm, count)


def correct(
    sender: Sender,
    game_id: str,
    given: dict[str, Any],
    amend: bool,
    archive_dir: Path | None = None,
) -> Iterable[Effect]:
    """With `amend`, the fields that are not given stay as they were last sent."""
    known = [name for name in MODELS["game.ended"].model_fields if name not in ("type", "game_id")]
    if unknown := sorted(set(given) - set(known)):
        raise SettingError(f"A game has no field {unknown[0]!r}. Use {', '.join(known)}.")
    if amend:
        if _unread_games(sender.realm, sender.wait_seconds, lambda it: it.game_id == game_id):
            raise RatingError(f"A version of this game waits in the log. {_LET_IT_BE_READ}")
        sent = look(sender.realm, lambda reader: fields_as_sent(reader, game_id, archive_dir))
        for seat in ("white", "black"):
            _remark_if_unknown(sender, given.get(seat), sent.get(seat))
        given = _amended(sent, given)
    return sender.send_one(sender.event("game.corrected", game_id=game_id, **given))


def _remark_if_unknown(sender: Sender, player_id: object, before: object) -> None:
    is_other = isinstance(player_id, str) and player_id and player_id != before
    if is_other and not look(sender.realm, lambda it: it.stored.accounts([str(player_id)])):
        sender.remark(NOT_SEEN_YET.format(player_id))


def sides_placed(realm: Realm, game_id: str, places: Sequence[int]) -> list[dict[str, Any]]:
    """The game's sides in the order in which they were last sent, with these places."""
    sides = look(realm, lambda reader: fields_as_sent(reader, game_id)).get("sides", [])
    if len(sides) != len(places):
        raise SettingError(
            f"places: this game was sent with {counted(len(sides), 'side')}. Give a place for "
            "each, or for a game of white and black, a result."
        )
    return [side | {"place": place} for side, place in zip(sides, places, strict=True)]


def reinstate(sender: Sender, game_id: str) -> Iterable[Effect]:
    """Sends an annulled game's latest version again, as a correction."""
    if not look(sender.realm, lambda reader: known_game(reader, game_id).annulled):
        sender.remark("This game is not annulled, so there is nothing to reinstate.")
        return ()
    return correct(sender, game_id, {}, amend=True)


def require_read(realm: Realm, player_id: str, wait: float, through: str | None = None) -> None:
    """Waits for the worker to read the player's games, and raises if any is still unread."""
    own = set(look(realm, lambda reader: reader.person(player_id)))
    if unread := _unread_games(realm, wait, lambda it: not own.isdisjoint(it.accounts), through):
        raise RatingError(
            f"No game was annulled, since {counted(unread, 'game')} of {player_id!r} would be "
            f"missed: unread in the log. {_LET_IT_BE_READ}"
        )


def _unread_games(
    realm: Realm, wait_seconds: float, matters: Callable[[Match], bool], through: str | None = None
) -> int:
    """Waits for the worker, then counts unread games up to `through` that satisfy `matters`."""
    last_id = through or realm.log.view(START).last_id
    wait_until_applied(realm, last_id, wait_seconds)
    unread = unread_events(realm, realm.head().position, last_id)
    return sum(isinstance(event, Match) and matters(event) for event in unread)


def _unknown_games(realm: Realm, game_ids: Collection[str]) -> set[str]:
    """Returns the game ids that are neither in the realm nor in the unread part of the log."""
    position = realm.head().position
    known = look(realm, lambda reader: reader.games(game_ids)) if position != START else {}
    if unknown := set(game_ids).difference(known):
        unread = unread_events(realm, position)
        unknown -= {it.game_id for it in unread if isinstance(it, Match) and not it.event_id}
    return unknown


def _amended(sent: dict[str, Any], given: dict[str, str]) -> dict[str, Any]:
    """Overrides `sent` with `given`. Display names follow their players to their new seats."""
    seats = ("white", "black")
    names = {sent.get(seat): sent.get(f"{seat}_name") for seat in seats}
    return (
        sent | {f"{seat}_name": names.get(given[seat]) for seat in seats if seat in given} | given
    )
