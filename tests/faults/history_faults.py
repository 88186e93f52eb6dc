"""Faults in `erase`, `offload` and the database."""

import signal
import subprocess
import time
from contextlib import contextmanager, suppress

from rating_worker.queries.status import status
from tests.support.events import game
from tests.support.servers import COMMAND, until

LEAVER = "leaver"
GAMES_OF_A_LEAVER = 3
_OFFLOAD = "offload", "--older-than", "0"


@contextmanager
def _midway(storm, *arguments):
    """Yields its process at a random moment between its claim and about its end."""

    def claim():
        token, command = storm.redis_server.redis.hmget(storm.site.key("claim"), "token", "command")
        return token if command != "upkeep" else None

    former, command = claim(), [*COMMAND, *arguments, *storm.site.where]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        until(lambda: claim() not in (former, None) or process.poll() is not None)
        began, seconds = time.monotonic(), storm.seconds.get(arguments[0], 0.2)
        with suppress(subprocess.TimeoutExpired):
            process.wait(storm.dice.uniform(0, seconds))
        has_ended = process.poll() is not None
        storm.seconds[arguments[0]] = time.monotonic() - began if has_ended else 1.5 * seconds
        yield process


def _kill(process):
    process.kill()
    assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()


def kill_erase(storm):
    """The second run must finish the work, however far the first had come."""
    leaver = f"{LEAVER}-{len(storm.leavers)}"
    storm.leavers.append(leaver)
    # They only lose, and so have no rank to announce.
    opponents = (f"p{number}" for number in range(GAMES_OF_A_LEAVER))
    storm.site.send(*(game(None, each, leaver, ended_at=1_577_836_800) for each in opponents))
    storm.wait_for_progress()
    arguments = "erase", leaver, "--archive", storm.archive
    with _midway(storm, *arguments) as process:
        _kill(process)
    # A worker may be finishing what the first run had begun.
    storm.wait_for_progress()
    storm.site.cli(*arguments)
    assert leaver not in {player_id for _, player_id in storm.site.standings()}


def kill_offload(storm):
    with _midway(storm, *_OFFLOAD) as process:
        _kill(process)


def restart_postgresql(storm):
    storm.postgres.kill()
    until(lambda: "waiting_for_database" in status(storm.site.realm).problems)
    storm.postgres.start()
