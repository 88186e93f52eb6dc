"""The command that appends a file to the log."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.cli.files import (
    FILE_HELP,
    SkipInvalid,
    emptiness_of,
    read_watched,
    refusal_of,
    report_reading,
)
from rating_worker.cli.interrupts import Tally
from rating_worker.cli.ops import largest_moves, show_replay
from rating_worker.cli.options import (
    RULESET,
    DryRun,
    Json,
    Reading,
    Where,
    flag,
    ruleset_or_none,
    setting,
)
from rating_worker.cli.output import (
    configure_logging,
    note,
    progress_bars,
    say,
    show_json,
    show_table,
)
from rating_worker.errors import RatingError, SettingError, Unavailable
from rating_worker.importers.foresight import Foreseen, Timing, foresee
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.operations import backfill as backfilling
from rating_worker.operations.replay import Replayed
from rating_worker.queries.players import banned_among
from rating_worker.queries.reader import again_if_overtaken, look
from rating_worker.rules.match import Match
from rating_worker.store.state.realm import Head, Realm
from rating_worker.wire.entries import parse_all
from rating_worker.words import counted
from rating_worker.worker.catching_up import apply_through, finish_healing

_MOVES_SHOWN = 20
_BANNED_SHOWN = 20
_DIFFERENCE = ("player_id", "pool", "in_file", "in_realm", "difference")


def import_file(
    where: Where,
    reading: Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP)],
    ruleset: Annotated[
        str | None,
        setting("ruleset", "What a new realm starts with, and rows are checked by.", RULESET),
    ] = None,
    quiet: Annotated[bool, flag("quiet", "Rate these, but announce nothing on changes.")] = False,
    backfill: Annotated[
        bool, flag("backfill", "Rate old games at their own time, and recompute all later ones.")
    ] = False,
    late: Annotated[bool, flag("late", "Rate old games now, after the newer ones.")] = False,
    correct: Annotated[
        bool, flag("correct", "Correct the imported games whose result the file has changed.")
    ] = False,
    skip_invalid: SkipInvalid = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Append a spreadsheet, or a file of JSON or PGN, to the log.

    If any row is invalid, or conflicts with the realm, nothing is appended. Importing a file twice
    counts each game once. --dry-run shows how the file is read.

    Examples:
      rating-worker import games.jsonl
      rating-worker import results.csv --ruleset bayesian --quiet
      rating-worker import club.csv --set clock_seconds=600 --set half_moves=40 --dry-run
      rating-worker import league.csv --column white=host --column black=challenger
      rating-worker import club.xlsx --sheet Results --correct
      rating-worker import doubles.csv --partners /
      rating-worker import ratings.csv --type rating.set --set pool=fast
      rating-worker import old-games.csv --backfill --dry-run
      rating-worker import lichess.pgn.zst
    """
    if backfill and late:
        raise SettingError("Give --backfill or --late, not both.")
    timing: Timing = "backfill" if backfill else "late" if late else "now"
    replayed = None
    rules = ruleset_or_none(ruleset)
    with Tally().told_if_interrupted() as tally, where.open() as realm:
        try:
            live, reachable = realm.head(), True
        except Unavailable:
            if not dry_run:
                raise
            note("Redis is unreachable, so the file is checked without the realm.")
            live, reachable = Head(), False
        # A dry run may try any ruleset, even one that is not the realm's.
        if not dry_run and (warning := live.check_ruleset(rules)):
            note(warning)
        in_force = live.ruleset if live.origin and not (dry_run and rules) else rules

        def has_standing(pool: str, player_id: str) -> bool:
            found = look(realm, lambda reader: reader.stored.accounts([player_id]))
            return any(pool in account.standings for account in found.values())

        screen = Screen([in_force] if in_force else [], has_standing if live.origin else None)
        spool = read_watched(file, reading, screen)
        emptiness = emptiness_of(spool, file)
        is_read = reachable and not spool.notes.refusals
        foreseen = _foreseen(realm, spool, timing, correct) if is_read else Foreseen()
        refusal = refusal_of(spool, skip_invalid) or emptiness or _too_late(spool, foreseen)
        report_reading(spool, dry_run or bool(refusal), foreseen.other_players)
        if screen.doubt:
            note(
                f"This realm has no ruleset yet, and the default would reject rows "
                f"({screen.doubt}). Start it with one that suits them, such as --ruleset bayesian "
                "or --ruleset elo, which need only results."
            )
        _report_foreseen(foreseen)
        if not (refusal or dry_run):
            if rules and not (live.origin or live.database):
                realm.start(rules).check_ruleset(rules)
            if not backfill:
                _append(realm, spool, quiet, tally)
        if backfill and spool.valid and not refusal and (live.totals.entries or not dry_run):
            replayed = _backfill(realm, spool, dry_run, tally)
    moves = largest_moves(replayed, _MOVES_SHOWN) if replayed else []
    differences = _differences(foreseen) if dry_run else []
    if as_json:
        show_json(
            {
                "appended": tally.appended,
                "invalid": spool.invalid,
                "valid": spool.valid,
                "left_out": spool.notes.left_out,
                "repeats": foreseen.repeats,
                "corrected": len(foreseen.edits.new) if correct and not refusal else 0,
                "conflicts": len(foreseen.conflicts),
                "skipped_if_absent": foreseen.kept,
                "errors": spool.listed,
                "first_games": [words for _, words in spool.first_games],
                "players_changed": replayed.players_changed if replayed else None,
                "moves": moves,
                "differences": [dict(zip(_DIFFERENCE, it, strict=True)) for it in differences],
            }
        )
    elif not refusal:
        skipped = f", leaving out {counted(spool.invalid, 'invalid row')}" if spool.invalid else ""
        say(
            f"{'Would append' if dry_run else 'Appended'} {counted(spool.valid, 'event')}{skipped}."
        )
        if correct and (edits := len(foreseen.edits.new)):
            say(f"{'Would correct' if dry_run else 'Corrected'} {counted(edits, 'game')}.")
        if replayed:
            show_replay(replayed, moves, _MOVES_SHOWN)
        if dry_run and any(held is not None for *_, held in foreseen.ratings):
            _show_differences(foreseen, differences)
    if refusal:
        raise refusal


def _foreseen(realm: Realm, spool: Spool, timing: Timing, correct: bool) -> Foreseen:
    """Takes the rows that conflict with the realm out of the spool, and settles the edited ones."""
    try:
        with progress_bars() as progress:
            foreseen = again_if_overtaken(lambda: foresee(realm, spool, progress, timing, correct))
    except Unavailable:
        raise
    except RatingError as error:
        if correct:
            raise
        # Import anyway if the state is damaged, or if the Redis user may only append.
        note(
            "Repeats, conflicts and edited rows cannot be foreseen, so look at `dead list` later. "
            f"{error}"
        )
        return Foreseen()
    edits = foreseen.edits
    for edit in edits.new:
        if correct:
            spool.timeline.rewrite(edit.entry_id, edit.applied_to)
        else:
            foreseen.conflicts[edit.entry_id] = (
                f"result: the imported game {edit.game_id!r} differs from this row only in its "
                "result or scores; give --correct if the row has been edited; to add it as another "
                "game, keep the earlier row in the file too, or give this one a time, a round or a "
                "game_id of its own"
            )
    foreseen.conflicts |= edits.refused
    for entry_id, game_id in edits.doubted:
        spool.notes.count(
            "Taken as a new game, though the file lacks an imported one of these players at that "
            "time",
            spool.timeline.line_of(entry_id),
            f"If the row has been edited, both count until you `annul` the old one, {game_id!r}.",
        )
    for entry_id, why in foreseen.conflicts.items():
        spool.refuse(spool.timeline.line_of(entry_id), why)
    for entry_id in (outdated := [*foreseen.outdated, *edits.outdated]):
        why = "since the realm has corrected or annulled the game"
        advice = "Change it with `correct`, or give another game a time or a game_id of its own."
        spool.notes.leave_out(why, spool.timeline.line_of(entry_id), advice)
    foreseen.repeats += len(edits.made)
    spool.withdraw([*foreseen.conflicts, *outdated, *foreseen.known, *edits.made])
    return foreseen


def _too_late(spool: Spool, foreseen: Foreseen) -> RatingError | None:
    if foreseen.late is None:
        return None
    return RatingError(
        f"Line {spool.timeline.line_of(foreseen.late.entry_id)}: {foreseen.late.why}. "
        "That line is one example, and others may be as old. "
        "Nothing was appended. Give --backfill to rate these games at their own time and "
        "recompute the later ones, or --late to rate them now, on top of today's ratings."
    )


def _report_foreseen(foreseen: Foreseen) -> None:
    if foreseen.shared_pool:
        note(foreseen.shared_pool)
    if foreseen.repeats:
        note(f"{counted(foreseen.repeats, 'repeat')} of what was sent before will change nothing.")
    if foreseen.kept:
        examples = "; ".join(
            f"{player!r} keeps {kept}, not {rating}"
            for player, rating, kept in foreseen.kept_examples
        )
        note(
            f"if_absent will skip {counted(foreseen.kept, 'rating')}, since the standing exists "
            f"({examples}). To replace those, import the file without if_absent."
        )
    if foreseen.rejected:
        note(f"The worker will reject {counted(foreseen.rejected, 'row')}, to `dead list`:")
    for row in foreseen.rejections:
        note(f"line {row.line}: {row.error}")


def _differences(foreseen: Foreseen) -> list[tuple[str, str, int, int, int]]:
    """The differences between the file's ratings and the realm's, the largest first."""
    found = [
        (player_id, pool, rating, held, rating - held)
        for player_id, pool, rating, held in foreseen.ratings
        if held is not None and held != rating
    ]
    return sorted(found, key=lambda row: -abs(row[-1]))


def _show_differences(
    foreseen: Foreseen, differences: list[tuple[str, str, int, int, int]]
) -> None:
    new = sum(held is None for *_, held in foreseen.ratings)
    same = len(foreseen.ratings) - new - len(differences)
    say(
        f"Beside the realm's ratings: {same:,} the same, {len(differences):,} different, {new:,} "
        "new."
    )
    if differences:
        rows = ([*row[:-1], f"{row[-1]:+}"] for row in differences[:_MOVES_SHOWN])
        show_table(["Player", "Pool", "File", "Realm", "Difference"], rows)


def _append(realm: Realm, spool: Spool, quiet: bool, tally: Tally) -> None:
    realm.remember_streams()
    mark = [b"quiet_import", b"1"] if quiet else []
    with progress_bars() as progress:
        batches = ([fields + mark for _, fields in batch] for batch in spool.batches())
        tally.append(realm, batches, spool.valid, progress)


def _backfill(realm: Realm, spool: Spool, dry_run: bool, tally: Tally) -> Replayed:
    if realm.head().totals.bans:
        _note_banned(realm, spool)
    with progress_bars() as progress:
        if dry_run:
            return backfilling.preview(realm, spool.batches, progress)
        configure_logging("warning")
        tally.caveat = "Back-filled games count only once their recompute has finished. "
        append = partial(tally.append, realm, total=spool.valid, progress=progress)
        return backfilling.backfill(
            realm, spool.batches, progress, append, finish_healing, apply_through
        )


def _note_banned(realm: Realm, spool: Spool) -> None:
    games = (it for batch in spool.batches() for it in parse_all(batch) if type(it) is Match)
    player_ids = list({id_ for game in games for id_ in game.accounts if id_})
    if banned := look(realm, lambda reader: banned_among(reader, player_ids)):
        note(
            f"The file has games of {counted(len(banned), 'banned player')}: "
            f"{', '.join(banned[:_BANNED_SHOWN])}. Games from before a ban count. To refund those "
            "too, run `rating-worker ban ID --refund` again after the back-fill."
        )
