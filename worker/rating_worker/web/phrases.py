"""Bits of HTML that a page has in every row. A template's macros are too slow for that."""

from collections.abc import Mapping, Sequence
from html import escape
from urllib.parse import quote_plus

import humanize
from markupsafe import Markup

from rating_worker.ledger.records import Verdict
from rating_worker.queries.items import Item
from rating_worker.rules.aliases import shown_name
from rating_worker.rules.models.base import signed
from rating_worker.web.names import Named

# Player id -> name and link target, for the players who have a page.
Names = Mapping[str, Named]

_SINCE = {"annulment": "Annulled:", "refund": "Refunded:", "correction": "Corrected to"}


def delta(points: int) -> Markup:
    tone = "up" if points > 0 else "down" if points < 0 else "quiet"
    return Markup(f'<span class="{tone}">{signed(points)}</span>')


def who(player_id: str | None, names: Names, kind: str = "guest", capital: bool = False) -> Markup:
    if not player_id:
        return Markup(f"{'A' if capital else 'a'} {'player' if kind == 'account' else kind}")
    if named := names.get(player_id):
        target = f"player?id={quote_plus(named.player_id)}"
        return Markup(f'<a href="{target}"><bdi>{escape(named.name)}</bdi></a>')
    return Markup(f"<bdi>{escape(shown_name(player_id))}</bdi>")


def seated(
    verdict: Verdict, seats: Sequence[int], names: Names, capital: bool = False, most: int = 4
) -> Markup:
    """As in "ana", "ana and ben", or "ana, ben, cy and 4 more"."""
    shown, kinds = seats if len(seats) <= most else seats[: most - 1], verdict.contest.kinds
    parts: list[str] = [
        who(verdict.accounts[seat], names, kinds[seat], capital and seat == seats[0])
        for seat in shown
    ]
    last = f"{len(seats) - len(shown)} more" if len(shown) < len(seats) else parts.pop()
    return Markup(f"{', '.join(parts)} and {last}" if parts else last)


def game_of(item: Item, names: Names, is_overtaken: bool) -> Markup:
    """A row of a history, such as "Win with ben against cy and di"."""
    assert item.verdict
    result = _result(item.verdict, item.seat)
    if item.kind != "game":
        since = (
            "Corrected:" if item.kind == "correction" and item.seat is None else _SINCE[item.kind]
        )
        result = f"{since} {result.lower()}"
    result = f"<s>{result}</s>" if is_overtaken else result
    link = f'<a href="game?id={quote_plus(item.verdict.game_id)}">{result}</a>'
    return Markup(link + _company(item.verdict, item.own_seats, names))


def _result(verdict: Verdict, seat: int | None) -> str:
    contest = verdict.contest
    if seat is None:
        return "Taken out of a game"
    if not contest.places:
        return "No result"
    if len(contest.sides) > 2:
        return f"{humanize.ordinal(contest.rank(seat))} of {len(contest.sides)}"
    return contest.finishes[seat].capitalize()


def _company(verdict: Verdict, own_seats: list[int], names: Names) -> str:
    if not own_seats:
        return ""
    sides, side, text = verdict.contest.sides, verdict.contest.side_of[own_seats[0]], ""
    if partners := [seat for seat in sides[side] if seat not in own_seats]:
        text = f" with {seated(verdict, partners, names)}"
    if len(sides) > 2:
        return text
    if others := [seat for seat in sides[1 - side] if seat not in own_seats]:
        return f"{text} against {seated(verdict, others, names)}"
    return f"{text} between two accounts that are now one"
