"""Commands that prove, rebuild, archive and restore."""

import heapq
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from rating_worker.cli.options import (
    RULESET,
    ArchiveOption,
    DryRun,
    Json,
    Limit,
    Where,
    flag,
    ruleset_or_none,
)
from rating_worker.cli.output import (
    configure_logging,
    note,
    progress_bars,
    say,
    show_json,
    show_table,
    when,
)
from rating_worker.errors import RatingError, SettingError
from rating_worker.operations import replay as replaying
from rating_worker.operations import restore as restoring
from rating_worker.operations import verify as verifying
from rating_worker.operations.archive import WHOLE_BYTES, archive_log
from rating_worker.operations.rebuilding.differences import Difference
from rating_worker.operations.recovery import Recovered, recover
from rating_worker.progress import Progress
from rating_worker.rules.standing import Standing
from rating_worker.store.history.segments import Archive
from rating_worker.store.state.realm import Realm
from rating_worker.wire.ids import id_time
from rating_worker.words import counted
from rating_worker.worker.catching_up import finish_healing

Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The archive's folder.")]


def verify(
    where: Where, archive: ArchiveOption = None, limit: Limit = 100, as_json: Json = False
) -> None:
    """Recompute from the log, and name whatever differs.

    It changes nothing, and exits 1 if anything differs.

    Examples:
      rating-worker verify
      rating-worker verify --archive /var/backups/ratings
    """
    with where.open() as realm, progress_bars() as progress:
        result = verifying.verify(realm, archive, progress)
    count, shown = result.count, result.differences[:limit]
    if as_json:
        show_json(
            {
                "differences": count,
                "entries": result.entries,
                "players": result.players,
                "details": shown,
            }
        )
    elif count:
        rows = (
            [d.pool or None, d.player_id or None, f"{d.what} {d.subject}".strip(), *_both_values(d)]
            for d in shown
        )
        show_table(["Pool", "Player", "What", "Live", "By the log"], rows)
        found = f"{counted(count, 'difference')}{_more(count, len(shown))}"
        mend = f"rating-worker replay{f' --archive {archive}' if archive else ''}"
        say(f"Found {found}. Mend the state with `{mend}`.")
    else:
        players, entries = counted(result.players, "player"), counted(result.entries, "entry")
        say(f"No differences, for {players} and {entries}.")
    if count:
        raise typer.Exit(1)


def replay(
    where: Where,
    # Never from RATING_RULESET, which is set for `run` and would silently rewrite history here.
    ruleset: Annotated[str | None, flag("ruleset", "Rate all history by this.", RULESET)] = None,
    keep_adoptions: Annotated[
        bool,
        flag("keep-adoptions", "With --ruleset: only begin by it, and follow later adoptions."),
    ] = False,
    map_pool: Annotated[
        list[str] | None,
        flag("map-pool", "Send the ratings that were set in one pool to another.", "OLD=NEW"),
    ] = None,
    recompute: Annotated[
        bool,
        flag("recompute", "Rate as if annulments and corrections had been known from the start."),
    ] = False,
    archive: ArchiveOption = None,
    dry_run: DryRun = False,
    force: Annotated[
        bool, flag("force", "Go on though entries are missing, newly rejected or newly accepted.")
    ] = False,
    archive_lost: Annotated[
        bool, flag("archive-lost", "With --force: the log's archived start is gone for good.")
    ] = False,
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Rebuild all state from the log, and switch over to it.

    Workers keep running. Nothing is announced again.

    Examples:
      rating-worker replay
      rating-worker replay --ruleset elo --dry-run
      rating-worker replay --ruleset elo --map-pool fast=overall
      rating-worker replay --recompute --dry-run
      rating-worker replay --archive /var/backups/ratings
    """
    if keep_adoptions and ruleset is None:
        raise SettingError("--keep-adoptions goes with --ruleset. Add that, or leave it out.")
    request = replaying.Request(
        ruleset_or_none(ruleset),
        keep_adoptions,
        archive,
        archive_lost,
        dry_run,
        force,
        recompute,
        dict(map(_pool_pair, map_pool or ())),
    )
    with where.open() as realm, progress_bars() as progress:
        recovered = None if dry_run else make_whole(realm, archive, force, progress)
        result = replaying.replay(realm, request, progress)
    result = replace(result, recovered=recovered or result.recovered)
    reversals = result.reversals
    moves = largest_moves(result, limit)
    if as_json:
        show_json(
            {
                "players_changed": result.players_changed,
                "switched": result.switched,
                "ruleset": result.ruleset,
                "entries": result.entries,
                "missing": result.missing,
                "recovered": result.recovered.entries if result.recovered else 0,
                "newly_rejected": reversals.newly_rejected,
                "newly_accepted": reversals.newly_accepted,
                "reversals": reversals.listed,
                "moves": moves,
            }
        )
    else:
        show_replay(result, moves, limit)
    if result.missing:
        note(f"{result.missing:,} entries that the realm had applied are missing from this result.")
    if lost := result.recovered:
        note(
            f"The archive has {counted(lost.entries, 'entry')} that the realm had lost. "
            f"Have the game server resend all games since {when(id_time(lost.through))} UTC."
        )
    if result.needs_force:
        refusal = (
            f"{reversals.newly_rejected:,} entries would be newly rejected, and "
            f"{reversals.newly_accepted:,} newly accepted. To replay all the same, add --force."
        )
        if any("has no pool" in (each.error or "") for each in reversals.listed):
            refusal += (
                " That would lose ratings that were set in pools which these rules lack. Keep them "
                "with --map-pool OLD=NEW."
            )
        if not dry_run:
            raise RatingError(refusal)
        note(refusal)


def make_whole(
    realm: Realm, archive: Path | None, force: bool, progress: Progress
) -> Recovered | None:
    """Heals whatever Redis has lost, before a command rewrites history."""
    configure_logging("warning")
    return recover(realm, archive, force, progress, finish_healing)


def archive(
    where: Where,
    directory: Directory,
    trim: Annotated[bool, flag("trim", "Then remove what is archived from the log.")] = False,
    force: Annotated[
        bool, flag("force", "Go on though the log does not continue the archive.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Back the log up: copy its new entries to a folder.

    Examples:
      rating-worker archive /var/backups/ratings --trim
    """
    with where.open() as realm, progress_bars() as progress:
        result = archive_log(realm, directory, trim, force, progress)
    if as_json:
        show_json(result)
    else:
        say(f"Archived {counted(result.archived, 'entry')}, through {result.through}.")
        if trim:
            say(f"Trimmed {result.trimmed:,} from the log.")
    if result.missing:
        note(
            f"It lacks {result.missing:,} entries that had left the log. Look for an older archive."
        )
    if result.shortened:
        note(
            f"Of {counted(result.shortened, 'rejected entry')} over {WHOLE_BYTES // 2**20} MiB, or "
            "huge and no longer in Redis, the archive keeps only the size and the ends. No rating "
            "depends on the rest."
        )
    for group in result.held_back_by:
        note(f"The consumer group {group!r} still needs entries, so those stay in the log.")


def restore(
    where: Where,
    directory: Directory,
    trim: Annotated[bool, flag("trim", "Leave the log trimmed, to save memory.")] = False,
    force: Annotated[bool, flag("force", "Go on though the archive has gaps.")] = False,
    as_json: Json = False,
) -> None:
    """Bring a realm back from its archive, in an empty Redis.

    Stop the workers first. The realm and its streams keep their names unless you give others.

    Examples:
      rating-worker restore /var/backups/ratings
    """
    source = Archive.open(directory)
    where = replace(where, realm=where.realm or source.manifest.realm)
    with where.open() as realm, progress_bars() as progress:
        result = restoring.restore(realm, source, trim, force, progress)
    if as_json:
        show_json(result)
    else:
        say(
            f"Restored {result.realm} under {result.ruleset}: {counted(result.players, 'player')} "
            f"from {counted(result.entries, 'entry')}, through {result.position}."
        )
        say("Start the workers, and have the game server resend the games since then.")


def _pool_pair(text: str) -> tuple[str, str]:
    old, _, new = (part.strip().lower() for part in text.partition("="))
    if not old or not new or "@" in text or "=" in new:
        raise SettingError(
            f"--map-pool got {text!r}. Write it as OLD=NEW, such as fast=overall, with no season."
        )
    return old, new


class _Move(msgspec.Struct):
    player_id: str
    pool: str
    old_rating: int | None
    new_rating: int | None
    delta: int | None


def largest_moves(result: replaying.Replayed, limit: int) -> list[_Move]:
    standings = (d for d in result.differences if d.what == "standing")
    return heapq.nsmallest(limit, map(_move, standings), key=_largest_first)


def _move(difference: Difference) -> _Move:
    old, new = (
        s.rating if isinstance(s, Standing) else None for s in (difference.live, difference.rebuilt)
    )
    delta = None if old is None or new is None else new - old
    return _Move(difference.player_id, difference.pool, old, new, delta)


def _largest_first(move: _Move) -> tuple[int, int, str, str]:
    return -abs(move.delta or 0), -(move.new_rating or 0), move.player_id, move.pool


def show_replay(result: replaying.Replayed, moves: list[_Move], limit: int) -> None:
    if listed := result.reversals.listed[:limit]:
        verdicts = (
            [r.log_id, r.game_id, f"rejected; {r.error}" if r.error else "accepted"] for r in listed
        )
        show_table(["Log id", "Game", "Newly"], verdicts)
        count = result.reversals.count
        say(f"{counted(count, 'such entry')}{_more(count, limit)}.")
    if moves:
        show_table(
            ["Player", "Pool", "From", "To", "Change"],
            (
                [
                    m.player_id,
                    m.pool,
                    m.old_rating,
                    m.new_rating,
                    None if m.delta is None else f"{m.delta:+}",
                ]
                for m in moves
            ),
        )
    entries, players = counted(result.entries, "entry"), counted(result.players_changed, "player")
    summary = f"{entries} under {result.ruleset}: {players}"
    say(
        f"Replayed {summary} changed."
        if result.switched
        else f"{summary} would change. Nothing was changed."
    )


def _both_values(difference: Difference) -> list[str]:
    live, rebuilt = difference.live, difference.rebuilt
    if isinstance(live, Standing) and isinstance(rebuilt, Standing):
        fields = dict.fromkeys(live.__struct_fields__ + rebuilt.__struct_fields__)
        names = [n for n in fields if getattr(live, n, None) != getattr(rebuilt, n, None)]
    else:
        names = ["rating", "games"]

    def shown(value: Standing | float | str | None) -> str:
        if isinstance(value, Standing):
            return " ".join(f"{name}={getattr(value, name, None)}" for name in names)
        if value is None:
            return "none"
        return repr(value).removesuffix(".0") if difference.pool else str(value)

    return [shown(live), shown(rebuilt)]


def _more(count: int, limit: int) -> str:
    return f" ({limit} shown; raise --limit for more)" if count > limit else ""
