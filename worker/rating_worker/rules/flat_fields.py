"""A short cut for a game between accounts that comes as flat fields.

Most fields take few values, so the model judges each combination of those once. Only the ids, the
names, the count of moves and the time are read for every entry. It rejects nothing: whatever it
does not take goes to the model, and property tests hold the two to the same results.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from rating_schemas import GameEnded
from rating_schemas.fields import MAX_ID_LENGTH, parse_id, parse_moment, parse_text
from rating_worker.rules.match import Match
from rating_worker.rules.seats import match_of
from rating_worker.rules.typed_json import seated_from_json, usual_moment

_OWN = b"game_id white black sides half_moves ended_at white_name black_name".split()
# Wishes are read elsewhere, and the other four only for guests.
_UNREAD = b"answer traceparent white_rating white_games black_rating black_games".split()
_SHARED = {name.encode() for name in GameEnded.model_fields} - {*_OWN, *_UNREAD}
_TWO_SIDES = [{"players": ["a"], "place": 1}, {"players": ["b"], "place": 2}]

_Getter = Callable[[Sequence[bytes]], Any]


class _Layout(NamedTuple):
    own: _Getter
    shared: _Getter
    # From whether it has sides and the shared values: the match that it is but for its own.
    template: Callable[[bool, tuple[bytes, ...]], Match | None]


def match_from_flat_fields(fields: list[bytes]) -> Match | None:
    if (layout := _layout(*fields[::2])) is None:
        return None
    # The value of every field that is absent.
    values = [*fields, b""]
    game_id, white, black, sides, moves, end, white_name, black_name = layout.own(values)
    like = layout.template(bool(sides), layout.shared(values))
    if like is None or (moves and not (moves.isdigit() and len(moves) < 10)):
        return None
    try:
        game, contest = game_id.decode(), like.contest
        players: tuple[str, ...] = white.decode(), black.decode()
        if sides:
            if white or black or not (seated := seated_from_json(sides)):
                return None
            game, (contest, players) = parse_id(game), seated
        else:
            ids = f"{game}{players[0]}{players[1]}"
            is_plain = " " not in ids and ids.isprintable() and len(ids) <= MAX_ID_LENGTH
            if not (is_plain and game and white and black):
                game, players = parse_id(game), tuple(map(parse_id, players))
            if players[0] == players[1]:
                return None
        match = Match(
            game,
            contest,
            players,
            players,
            like.rated,
            like.termination,
            like.mode,
            int(moves) if moves else None,
            like.clock_seconds,
            like.increment_seconds,
            like.game,
            (usual_moment(end) or parse_moment(end.decode())) if end else None,
            tally=like.tally,
            neutral=like.neutral,
        )
        if white_name or black_name:
            names = parse_text(white_name.decode()), parse_text(black_name.decode())
            match.names = names if any(names) and not sides else ()
    except ValueError:
        return None
    return match


@lru_cache(32)
def _layout(*names: bytes) -> _Layout | None:
    place = {name: 2 * number + 1 for number, name in enumerate(names)}
    if b"data" in place:
        return None
    shared = sorted(_SHARED.intersection(place))

    @lru_cache(1024)
    def template(has_sides: bool, values: tuple[bytes, ...]) -> Match | None:
        seats: dict[str, object] = {"white": "a", "black": "b"}
        try:
            given = {name.decode(): it.decode() for name, it in zip(shared, values, strict=False)}
            own = {"game_id": "g"} | ({"sides": _TWO_SIDES} if has_sides else seats)
            game = GameEnded.model_validate(given | own)
        except ValueError:
            return None
        is_usual = game.white_kind == game.black_kind == "account" and game.mode == "online"
        return match_of(game) if is_usual else None

    # Two places more, since `itemgetter` gives a tuple only from two on.
    get_shared = itemgetter(*map(place.get, shared), -1, -1)
    return _Layout(itemgetter(*(place.get(name, -1) for name in _OWN)), get_shared, template)
