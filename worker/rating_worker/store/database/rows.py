"""The rows that an offload writes to the database, and the record of each generation there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rating_worker.ledger.journal import PAGE_RECORDS
from rating_worker.ledger.records import Record
from rating_worker.store.database.extent import Offloaded
from rating_worker.store.formats.indexes import (
    LANDMARK_TAG,
    OTHER_GAME_TAG,
    landmarks_of,
    other_games_of,
)


@dataclass(frozen=True)
class Generation:
    id: str
    lineage: str
    # These two identify the realm that owns the tables if Redis has lost that.
    realm: str
    first_log_id: str
    # How far the tables have been written, which may be further than Redis has recorded.
    through: str
    pages: int = 0
    event_ids: int = 0

    @property
    def extent(self) -> Offloaded:
        return Offloaded(self.lineage, self.id, self.pages, self.through)


class Rows:
    """What one offload step moves: full journal pages, their index entries, and event ids."""

    def __init__(
        self,
        pages: dict[int, bytes],
        records: Mapping[int, list[Record]],
        event_ids: Sequence[str] = (),
    ) -> None:
        self.pages = pages
        self.event_ids = event_ids
        self.through = records[max(records)][-1].log_id if records else None
        # Every version of each game, oldest first, with the number of its record.
        self.games: list[tuple[str, int]] = []
        self.new_games: list[str] = []
        self.adoption_pages: list[int] = []
        for page in sorted(records):
            for number, record in enumerate(records[page], page * PAGE_RECORDS + 1):
                if game_id := record.game_id:
                    self.games.append((game_id, number))
                    if not record.replaces:
                        self.new_games.append(game_id)
                elif record.kind == "ruleset" and page not in self.adoption_pages:
                    self.adoption_pages.append(page)
        self.landmarks = landmarks_of(records)
        self.other_games = list(dict.fromkeys(other_games_of(records)))
        self.marks = [
            *(LANDMARK_TAG + member for member in self.landmarks),
            *(OTHER_GAME_TAG + member for member in self.other_games),
        ]
