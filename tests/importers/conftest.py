import json
from dataclasses import dataclass

import pytest

from rating_worker.cli.files import read_watched, report_reading
from rating_worker.cli.options import Reading
from rating_worker.importers.screening import Screen
from rating_worker.rules.loading import load_ruleset


@pytest.fixture
def load(site, tmp_path):
    """Imports text as a file, and returns the events that it appended, or else the complaint."""

    def loading(name, text, *flags, status=0):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        before = site.redis.xlen(site.key("events"))
        ran = site.cli("import", tmp_path / name, *flags, status=status)
        appended = site.redis.xrange(site.key("events"))[before:]
        assert not (status and appended)
        return ran.err if status else [json.loads(fields["data"]) for _, fields in appended]

    return loading


@dataclass
class Read:
    events: list
    # All that the command would say.
    said: str
    # The first games, in words.
    games: list

    def column(self, *names):
        values = [tuple(event.get(name) for name in names) for event in self.events]
        return values if len(names) > 1 else [value for (value,) in values]


@pytest.fixture
def read(tmp_path, capsys):
    """Reads text as a file under `elo`, with no Redis. ` / ` stands for a line break."""

    def reading(text, name="a.csv", invalid=0, refused=False, **options):
        content = text if isinstance(text, bytes) else text.replace(" / ", "\n").encode()
        (tmp_path / name).write_bytes(content)
        spool = read_watched(tmp_path / name, Reading(**options), Screen([load_ruleset("elo")]))
        report_reading(spool, show_games=False)
        said = capsys.readouterr().err + " ".join(spool.notes.refusals)
        assert (spool.invalid, bool(spool.notes.refusals)) == (invalid, refused), said
        events = [json.loads(entry[1]) for batch in spool.batches() for _, entry in batch]
        return Read(events, said, [words for _, words in spool.first_games])

    return reading
