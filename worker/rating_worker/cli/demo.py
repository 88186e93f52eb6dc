"""The commands that run the real worker on a private, temporary Redis."""

import os
import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from rating_schemas import RatingChanged
from rating_worker.cli.files import FILE_HELP, SkipInvalid, read_checked
from rating_worker.cli.lookup import show_board
from rating_worker.cli.options import RULESET, Reading, Where, flag, setting
from rating_worker.cli.output import configure_logging, note, say, show_table
from rating_worker.cli.run import Host, Port, serve_realm
from rating_worker.cli.sample import club_games, one_of_each, three_games
from rating_worker.client.client import Client
from rating_worker.client.subscription import Change
from rating_worker.errors import RatingError
from rating_worker.rules.loading import default_preset, load_ruleset
from rating_worker.rules.ruleset import Ruleset
from rating_worker.store.connection.embedded import embedded_server, reserve_port, server_program
from rating_worker.store.state.live import stream_length
from rating_worker.store.state.realm import Realm
from rating_worker.store.streams.dead import dead_letters
from rating_worker.wire.entries import Fields, parse
from rating_worker.wire.ids import START
from rating_worker.worker.consume import Worker
from rating_worker.worker.settings import Settings

_CLUB_GAMES = 300
_VERDICTS_SHOWN = 12
_CHANGES_SHOWN = 6
_DEMO_ROWS, _LADDER_ROWS = 5, 20
_SECONDS_BETWEEN_LIVE_GAMES = 1.0


def demo(
    reading: Reading,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Your own games.")] = None,
    ruleset: Annotated[str | None, setting("ruleset", "The rules to use.", RULESET)] = None,
    serve: Annotated[
        bool, flag("serve", "Then serve the web pages, as games keep coming.")
    ] = False,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """See the worker rate games, on a temporary Redis of its own.

    Examples:
      rating-worker demo
      rating-worker demo games.pgn --ruleset glicko2
      rating-worker demo --serve
    """
    configure_logging("error")
    is_own = bool(ruleset or file)
    rules = load_ruleset(ruleset or default_preset()) if is_own else three_games()
    club = club_games(of_three_kinds=not is_own)
    batches = iter([one_of_each(), list(islice(club, _CLUB_GAMES * (1 if is_own else 3)))])
    if file:
        batches = _entries_in(file, reading, rules, skip_invalid=True)
    with _rated(batches, rules) as (url, realm, client):
        _show_verdicts(realm, client)
        _show_changes(realm, client)
        _show_boards(realm, client, rules, _DEMO_ROWS)
        if serve:
            token = secrets.token_hex(8)
            os.environ["RATING_STAFF"] = f"demo:{token}"
            say()
            say(f"To try the console, sign in with the staff token {token}")
            visitors = "everything" if host == "127.0.0.1" else None
            with _games_arriving(realm, iter(()) if file else club):
                serve_realm(Where(url), host, port, public=False, visitors=visitors)


def ladder(
    reading: Reading,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP)],
    ruleset: Annotated[str, setting("ruleset", "The rules to use.", RULESET)] = "elo",
    skip_invalid: SkipInvalid = False,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Rate a club's spreadsheet, and serve its ladder as web pages.

    It keeps nothing, so the file stays the only record. After an edit, run it again.

    Examples:
      rating-worker ladder club.xlsx
      rating-worker ladder doubles.csv --partners / --ruleset bayesian
    """
    configure_logging("error")
    rules = load_ruleset(ruleset)
    with _rated(_entries_in(file, reading, rules, skip_invalid), rules) as (url, realm, client):
        for letter in islice(dead_letters(realm), _VERDICTS_SHOWN):
            note(f"Rejected: {letter.error}")
        _show_boards(realm, client, rules, _LADDER_ROWS)
        with _games_arriving(realm, iter(())):
            serve_realm(Where(url), host, port, public=False)


def _entries_in(
    file: Path, reading: Reading, rules: Ruleset, skip_invalid: bool
) -> Iterator[list[Fields]]:
    spool = read_checked(file, reading, [rules], skip_invalid, show=True)
    return ([fields for _, fields in batch] for batch in spool.batches())


@contextmanager
def _rated(batches: Iterator[list[Fields]], rules: Ruleset) -> Iterator[tuple[str, Realm, Client]]:
    """A temporary realm that has rated these entries, with the address of its Redis."""
    with (
        tempfile.TemporaryDirectory() as folder,
        _temporary_redis() as url,
        Realm(url, embedded_in=Path(folder)) as realm,
        Client(url, database="") as client,
    ):
        sent = sum(len(realm.log.append(batch)) for batch in batches)
        Worker(realm, Settings(rules, drain=True)).run()
        counts = realm.head().totals.counts
        tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count)
        say(f"Sent {sent:,} entries. Under {rules.name}: {tally}.")
        yield url, realm, client


def _show_boards(realm: Realm, client: Client, rules: Ruleset, rows: int) -> None:
    for pool in realm.head().totals.pools_in_use:
        say()
        model = f", rated by {rules.for_pool(pool).model_key}" if rules.tables else ""
        say(f"Leaderboard: {pool}{model}")
        show_board(client.leaderboard(pool, limit=rows))


@contextmanager
def _temporary_redis() -> Iterator[str]:
    if server_program():
        url = f"redis://127.0.0.1:{reserve_port()}"
        with tempfile.TemporaryDirectory() as directory, embedded_server(Path(directory), url):
            say("Running on a private, temporary Redis.")
            yield url
        return
    try:
        from fakeredis import TcpFakeServer
    except ModuleNotFoundError:
        raise RatingError(
            "This needs redis-server or valkey-server on PATH, or else fakeredis. "
            'Install a server, or in the checkout run: pip install ".[demo]"'
        ) from None
    with TcpFakeServer(("127.0.0.1", 0)) as fake:
        threading.Thread(target=fake.serve_forever, daemon=True).start()
        say("No redis-server or valkey-server is on PATH, so this runs on fakeredis.")
        try:
            yield f"redis://127.0.0.1:{fake.server_address[1]}"
        finally:
            fake.shutdown()


def _show_verdicts(realm: Realm, client: Client) -> None:
    errors = {letter.log_id: letter.error for letter in dead_letters(realm)}
    rows = []
    for log_id, fields in realm.log.read(START, _VERDICTS_SHOWN).unread:
        game_id = getattr(parse(fields), "game_id", None)
        if log_id in errors:
            rows.append([game_id, "rejected", errors[log_id]])
        elif game_id:
            game = client.game(game_id)
            changes = [change for change in game.changes if change.pool == game.changes[0].pool]
            moved = ", ".join(f"{c.player_id or 'guest'} {c.delta:+}" for c in changes[:4])
            if game.log_id == log_id or game.corrections:
                rows.append([game_id, game.class_, moved or game.explanation])
            else:
                rows.append([game_id, "duplicate", "A repeat changes nothing."])
    say()
    show_table(["Game", "Verdict", ""], rows)


def _show_changes(realm: Realm, client: Client) -> None:
    published, received = stream_length(realm, realm.changes), 0
    enough = threading.Event()

    def show(change: Change) -> None:
        nonlocal received
        if isinstance(change, RatingChanged):
            say(
                f"{change.type}  {change.game_id}  {change.player_id or 'guest'} in {change.pool}: "
                f"{change.old_rating} to {change.new_rating} ({change.delta:+})"
            )
        received += 1
        if received == min(published, _CHANGES_SHOWN):
            enough.set()

    if published:
        say()
        say(f"A subscriber receives {published:,} changes, each once. The first:")
        client.subscribe("demo", show, stop=enough)


@contextmanager
def _games_arriving(realm: Realm, games: Iterator[Fields]) -> Iterator[None]:
    worker = Worker(realm, Settings())

    def play() -> None:
        for game in games:
            if worker.stop.wait(_SECONDS_BETWEEN_LIVE_GAMES):
                return
            realm.log.append([game])

    threads = [threading.Thread(target=job, daemon=True) for job in (worker.run, play)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        worker.stop.set()
        for thread in threads:
            thread.join()
