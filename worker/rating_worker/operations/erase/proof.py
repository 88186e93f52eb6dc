"""Compares the records of a rewritten log with the live ones, as they are folded."""

from collections.abc import Callable, Mapping

from rating_worker.ledger.records import Record


def first_difference(
    pages: Mapping[int, list[Record]],
    live_page: Callable[[int], list[Record]],
    aliases: Mapping[str, str],
) -> str | None:
    """Returns the log id of the first rebuilt record that differs from the live one, if any."""
    for number, records in pages.items():
        # The live page may have grown since.
        live = live_page(number)
        for slot, record in enumerate(records):
            if slot >= len(live) or _numbers(live[slot], aliases) != _numbers(record, {}):
                return record.log_id
    return None


def _numbers(record: Record, aliases: Mapping[str, str]) -> list[object]:
    """The facts to compare, without notes. Seats are sorted, as an alias may change their order."""
    previous = {aliases.get(id_, id_): number for id_, number in record.previous.items()}
    facts: list[object] = [record.kind, record.log_id, record.at, record.replaces, previous]
    facts += sorted(
        (aliases.get(each.player_id, each.player_id), each.pool, each.delta, each.rating)
        for each in record.adjustments
    )
    if verdict := record.verdict:
        ids = [aliases.get(id_, id_) if id_ else "" for id_ in verdict.accounts]
        facts += verdict.game_id, verdict.game_class, verdict.reason
        facts += sorted(zip(ids, verdict.contest.scores, strict=False))
        facts += sorted(
            (pool, id_, move.delta, move.old_rating, repr(move.old_own_part))
            for pool, moves in verdict.moves.items()
            for id_, move in zip(ids, moves, strict=True)
        )
    return facts
