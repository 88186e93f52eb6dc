import pytest

from rating_schemas.fields import EPOCH
from rating_worker.errors import StateDamaged
from rating_worker.ledger.journal import PAGE_RECORDS, Journal
from rating_worker.ledger.records import Record


def record(number):
    return Record("hidden", f"{number}-0", EPOCH, {"ana": number - 1})


def extend(journal, count):
    for _ in range(count):
        journal.append(record(journal.length + 1))


@pytest.mark.parametrize("size", [1, 5, PAGE_RECORDS - 1, PAGE_RECORDS, PAGE_RECORDS + 1, 100])
@pytest.mark.parametrize("restarts", [False, True])
def test_every_record_can_be_read_while_saving_lags_a_batch_behind(size, restarts):
    saved, on_their_way = {}, {}
    journal = Journal(0, saved.get)
    for _ in range(8):
        for _ in range(size):
            extend(journal, 1)
            assert list(journal.after(0)) == [record(n + 1) for n in range(journal.length)]
        saved |= on_their_way
        on_their_way = journal.take_unsaved()
        if restarts:
            saved |= on_their_way
            journal = Journal(journal.length, saved.get)
            assert journal[journal.length] == record(journal.length)
    saved |= on_their_way
    assert list(Journal(8 * size, saved.get).after(0)) == [record(n + 1) for n in range(8 * size)]


def test_a_batch_without_records_saves_no_page():
    journal = Journal(0, {}.get)
    extend(journal, 3)
    assert list(journal.take_unsaved()) == [0]
    assert journal.take_unsaved() == {}


def test_nothing_is_added_to_a_page_that_has_lost_records():
    short = Journal(0, {}.get)
    extend(short, 3)
    with pytest.raises(StateDamaged, match="Record 4"):
        extend(Journal(5, short.take_unsaved().get), 1)
