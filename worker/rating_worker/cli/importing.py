"""The command that appends a file to the log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rating_worker.cli.files import SkipInvalid, invalid_rows, report_reading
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
from rating_worker.cli.output import note, progress_bars, say, show_json
from rating_worker.errors import Overtaken, RatingError, Unavailable
from rating_worker.importers.foresight import Foreseen, foresee
from rating_worker.importers.reading import read_file
from rating_worker.importers.screening import Screen
from rating_worker.importers.spool import Spool
from rating_worker.progress import Progress
from rating_worker.queries.reader import look
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.state.realm import Head, Realm
from rating_worker.store.streams.appending import append_confirmed
from rating_worker.wire.entries import Fields
from rating_worker.words import counted


def import_file(
    where: Where,
    reading: Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Plain or .gz; - is stdin.")],
    ruleset: Annotated[
        str | None,
        setting("ruleset", "What a new realm starts with, and rows are checked by.", RULESET),
    ] = None,
    quiet: Annotated[bool, flag("quiet", "Rate these, but announce nothing on changes.")] = False,
    skip_invalid: SkipInvalid = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Append a file of JSON Lines, CSV or PGN to the log.

    If any row is invalid, or conflicts with the realm, nothing is appended. Importing a file twice
    counts each game once.

    Examples:
      rating-worker import games.jsonl
      rating-worker import results.csv --ruleset bayesian --quiet
      rating-worker import club.csv --set clock_seconds=600 --set half_moves=40 --dry-run
      rating-worker import league.csv --column white=host --column black=challenger
      rating-worker import doubles.csv --partners /
      rating-worker import ratings.csv --type rating.set --set pool=fast
      rating-worker import lichess.pgn.gz
    """
    rules, options = ruleset_or_none(ruleset), reading.options()
    with where.open() as realm:
        try:
            live, reachable = realm.head(), True
        except Unavailable:
            if not dry_run:
                raise
            note("Redis is unreachable, so the file is checked without the realm.")
            live, reachable = Head(), False
        # A dry run may ask about any rules at all.
        if not dry_run and (warning := live.check_ruleset(rules)):
            note(warning)
        in_force = live.ruleset if live.origin and not (dry_run and rules) else rules

        def has_standing(pool: str, player_id: str) -> bool:
            found = look(realm, lambda reader: reader.stored.accounts([player_id]))
            return any(pool in account.standings for account in found.values())

        screen = Screen([in_force] if in_force else [], has_standing if live.origin else None)
        with progress_bars() as progress:
            spool = read_file(file, options, screen, progress)
        foreseen = _foreseen(realm, spool, screen.suited) if reachable else Foreseen()
        report_reading(spool, foreseen.other_players)
        if screen.doubt:
            note(
                f"This realm has no ruleset yet, and the default would reject rows "
                f"({screen.doubt}). Start it with one that suits them, such as --ruleset bayesian "
                "or --ruleset elo, which need only results."
            )
        _report_foreseen(foreseen)
        refused = bool(spool.invalid) and not skip_invalid
        appended = 0
        if not (refused or dry_run):
            if rules and not (live.origin or live.database):
                realm.start(rules).check_ruleset(rules)
            appended = _append(realm, spool, quiet)
    if as_json:
        show_json(
            {
                "appended": appended,
                "invalid": spool.invalid,
                "valid": spool.valid,
                "left_out": spool.notes.left_out,
                "repeats": foreseen.repeats,
                "conflicts": len(foreseen.conflicts),
                "skipped_if_absent": foreseen.kept,
                "errors": spool.listed,
            }
        )
    elif not refused:
        skipped = f", leaving out {counted(spool.invalid, 'invalid row')}" if spool.invalid else ""
        say(
            f"{'Would append' if dry_run else 'Appended'} {counted(spool.valid, 'event')}{skipped}."
        )
    if refused:
        raise invalid_rows(spool)


def _foreseen(realm: Realm, spool: Spool, if_new: Ruleset) -> Foreseen:
    """Takes the rows that conflict with the realm out of the spool."""
    try:
        with progress_bars() as progress:
            try:
                foreseen = foresee(realm, spool, if_new, progress)
            except Overtaken:
                foreseen = foresee(realm, spool, if_new, progress)
    except Unavailable:
        raise
    except RatingError as error:
        # A user who may only append, or a damaged state, must not keep games out of the log.
        note(f"Repeats and conflicts cannot be foreseen, so look at `dead list` later. {error}")
        return Foreseen()
    for entry_id, why in foreseen.conflicts.items():
        spool.refuse(spool.timeline.line_of(entry_id), why)
    for entry_id in foreseen.outdated:
        why = "since the realm has corrected or annulled the game"
        spool.notes.leave_out(why, spool.timeline.line_of(entry_id))
    spool.withdraw([*foreseen.conflicts, *foreseen.outdated])
    return foreseen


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


def _append(realm: Realm, spool: Spool, quiet: bool) -> int:
    realm.remember_streams()
    mark = [b"quiet_import", b"1"] if quiet else []

    def batches(progress: Progress) -> Iterator[list[Fields]]:
        done = 0
        for batch in spool.batches():
            yield [fields + mark for _, fields in batch]
            progress("Appending", done := done + len(batch), spool.valid)

    with progress_bars() as progress:
        return append_confirmed(realm, batches(progress))
