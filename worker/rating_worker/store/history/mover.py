"""Moves history to the database: copies it, reads it back, and only then deletes it from Redis."""

from collections.abc import Sequence

from msgspec.structs import replace

from rating_worker.errors import DatabaseFailure
from rating_worker.store import formats
from rating_worker.store.connection.scripts import script
from rating_worker.store.connection.server import Argument
from rating_worker.store.database import tables
from rating_worker.store.database.extent import Offloaded, digest_of
from rating_worker.store.database.rows import Generation, Rows
from rating_worker.store.state import fingerprints
from rating_worker.store.state.claim import Claim, ClaimLost
from rating_worker.store.state.keys import StateKeys
from rating_worker.store.state.realm import Realm
from rating_worker.wire.ids import START

# One step holds Redis for about as long as a worker's commit does.
PAGES_A_STEP = 128
# Redis does not know an event id's age, so once it has more than this many, all are offloaded.
EVENT_IDS_KEPT = 500


class Mover:
    """Offloads from a live or staged state, whose head has this `generation` and `offloaded`."""

    def __init__(
        self, realm: Realm, claim: Claim, keys: StateKeys, generation: str, offloaded: Offloaded
    ) -> None:
        self.offloaded = offloaded
        self._realm, self._claim, self._keys, self._generation = realm, claim, keys, generation
        self._database = realm.database

    def begin(self, lineage: str, first_log_id: str) -> None:
        """Takes over the tables, and removes rows whose offload Redis never recorded."""
        database, writer = self._database, self._claim.token
        if not self.offloaded.lineage:
            # Tell Redis first, so that the database never has history of which Redis knows nothing.
            self._let_go(Offloaded(lineage, self._generation), Rows({}, {}), in_redis=False)
        offloaded = self.offloaded
        if offloaded.generation not in tables.generations(database):
            new = Generation(offloaded.generation, lineage, self._realm.name, first_log_id, START)
            tables.create(database, new)
        own = tables.Tables(database, offloaded)
        own.take_over(writer)
        # Recheck the claim and head: a later command may have offloaded the rows removed below.
        self._let_go(offloaded, Rows({}, {}), in_redis=False)
        written = tables.generations(database)[offloaded.generation]
        for end in range(written.pages, offloaded.pages, -PAGES_A_STEP):
            pages = own.pages(range(max(end - PAGES_A_STEP, offloaded.pages), end))
            records = {number: formats.decode_page(number, page) for number, page in pages.items()}
            own.remove(Rows(pages, records), writer)
        if written.event_ids > offloaded.event_ids:
            own.remove(Rows({}, {}), writer)

    def move(self, rows: Rows, in_redis: bool) -> None:
        """Offloads the rows, whose pages must directly follow those already offloaded."""
        before = self.offloaded
        after = replace(
            before,
            pages=before.pages + len(rows.pages),
            through=rows.through or before.through,
            digest=digest_of(rows.pages[max(rows.pages)]) if rows.pages else before.digest,
            kept=(*before.kept, *rows.adoption_pages),
            event_ids=before.event_ids + len(rows.event_ids),
            fingerprints=before.fingerprints + len(rows.new_games) + len(rows.event_ids),
        )
        tables.Tables(self._database, before).add(rows, after, self._claim.token)
        copy = tables.Tables(self._database, after)
        copy.check()
        if not copy.has(rows):
            raise DatabaseFailure(
                f"The {self._database} did not give back what was just written to it, so Redis "
                "keeps that. Check the database and its disk."
            )
        self._let_go(after, rows, in_redis)

    def _let_go(self, after: Offloaded, rows: Rows, in_redis: bool) -> None:
        server, keys, before = self._realm.server, self._keys, self.offloaded
        ids = [*rows.new_games, *(fingerprints.EVENT + each for each in rows.event_ids)]
        lists: list[Sequence[Argument]] = [[], []]
        if ids:
            buckets, split = fingerprints.add(
                ids,
                before.fingerprints,
                lambda some: server.call("HMGET", keys.fingerprints, *some),
            )
            lists = [[part for pair in buckets.items() for part in pair], split]
        held = rows if in_redis else Rows({}, {})
        lists += (
            [number for number in held.pages if number not in held.adoption_pages],
            [game_id for game_id, _ in held.games],
            held.event_ids,
            held.landmarks,
            held.other_games,
        )
        last_page: tuple[Argument, Argument] = max(held.pages.items(), default=("", ""))
        used = "realm", "fingerprints", "journal", "games", "event_ids", "landmarks", "other_games"
        command = script(
            "move",
            {"claim": self._realm.keys.claim} | {name: getattr(keys, name) for name in used},
            [part for each in lists for part in (len(each), *each)],
            token=self._claim.token,
            generation=self._generation,
            before=before.encode(),
            after=after.encode(),
            records="" if after.is_empty else after.records,
            last_page=last_page[0],
            last_page_bytes=last_page[1],
        )
        if not server.call(*command):
            raise ClaimLost(self._claim.command)
        self.offloaded = after
