"""Commands that show how a realm is doing, and acknowledge losses."""

from rating_worker.cli.options import Json, Where
from rating_worker.cli.output import say, show_json
from rating_worker.operations import troubles
from rating_worker.queries.status import status as status_of
from rating_worker.rules.seasons import season_of
from rating_worker.words import counted


def status(where: Where, as_json: Json = False) -> None:
    """Show workers, position, lag, totals, memory and warnings.

    Examples:
      rating-worker status --json
    """
    with where.open() as realm:
        found = status_of(realm)
    if as_json:
        return show_json(found)

    def listing(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"

    used, limit = found.memory.used_bytes, found.memory.limit_bytes
    memory = f"{used / 2**20:,.1f} MiB" if used else "unknown"
    edited = " (edited)" * found.ruleset_edited
    all_time = {pool: players for pool, players in found.pools.items() if not season_of(pool)}
    seasons = len(found.pools) - len(all_time)
    say(f"Realm     {found.realm}, under {found.ruleset or 'no ruleset yet'}{edited}")
    say(f"Workers   {found.workers or 'none'} alive")
    if found.running:
        say(f"Running   {found.running}")
    say(f"Position  {found.position}")
    say(f"Lag       {counted(found.lag, 'entry')}, {found.lag_seconds:,.1f} s")
    say(f"Lost      {found.lost:,}")
    say(f"Entries   {listing(found.counts)}")
    say(f"Players   {listing(all_time)}" + f"; {counted(seasons, 'season pool')}" * bool(seasons))
    if found.relisting:
        say("Boards    not yet in line with the time, or with new rules; a worker sees to it")
    say(f"Streams   {listing(found.streams)}")
    if found.database:
        say(f"Database  {found.database}")
    if found.offloaded:
        say(f"Offloaded {found.offloaded:,} records")
    say(f"Memory    {memory}{f' of {limit / 2**20:,.1f} MiB' if limit else ''}")
    for healing in found.healed:
        say(f"Healed    {healing}")
    for warning in found.warnings:
        say(f"Warning   {warning}")
    return None


def acknowledge(where: Where, as_json: Json = False) -> None:
    """Say that the losses which status shows have been dealt with.

    That ends their warnings and alerts. It brings nothing back, and a new loss shows again.

    Examples:
      rating-worker acknowledge
    """
    with where.open() as realm:
        problems = troubles.acknowledge(realm)
    if as_json:
        return show_json({"acknowledged": [problem.kind for problem in problems]})
    for problem in problems:
        say(f"Acknowledged: {problem.text.partition('. ')[0]}.")
    if not problems:
        say("There was no loss to acknowledge.")
    return None
