"""A game in words, so that a person can hold a reading against the file."""

from collections.abc import Sequence

from rating_worker.rules.match import Match


def in_words(game: Match, scores: Sequence[float] | None = None) -> str:
    """As in "2026-03-01: Ana and Ben beat Cy and Di, 10-6". `scores` have the winner's first."""
    contest = game.contest
    names = [
        name or ("nobody" if kind == "account" else f"a {kind}")
        for name, kind in zip(game.player_ids, contest.kinds, strict=True)
    ]
    if game.names:
        names = [
            f"{shown} ({id_})" if shown else id_
            for shown, id_ in zip(game.names, names, strict=True)
        ]
    sides = [listed([names[seat] for seat in seats]) for seats in contest.sides]
    ranks = [contest.rank(seats[0]) for seats in contest.sides] if contest.places else []
    ranked = sorted(zip(ranks, sides, strict=False), key=lambda pair: pair[0])
    if not ranks:
        text = f"{' against '.join(sides)}, with no result"
    elif len(sides) > 2:
        text = ", ".join(f"{rank}. {side}" for rank, side in ranked)
    else:
        text = f"{ranked[0][1]} {'drew with' if ranks[0] == ranks[1] else 'beat'} {ranked[1][1]}"
    if scores:
        text += ", {:g}-{:g}".format(*scores)
    remarks = ["casual"] if game.rated is False else []
    remarks += [game.termination] if game.termination in ("aborted", "abandoned") else []
    day = f"{game.ended_at.date()}: " if game.ended_at else ""
    return f"{day}{text}{''.join(f' ({remark})' for remark in remarks)}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
