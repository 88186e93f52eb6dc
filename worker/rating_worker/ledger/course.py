"""The records that outline one standing's whole past, so that a chart need not read it all."""

from collections.abc import Iterable

import msgspec

_FIRST_STRIDE = 4
_MOST_SAMPLES = 64
_WIDTH = 6


class Course(msgspec.Struct, array_like=True, gc=False):
    """Refers to records by number. The order of the fields is the stored format."""

    last: int
    lowest: int
    lowest_at: int
    highest: int
    highest_at: int
    # The sampled record numbers, as bytes: each game stores them again, and lists encode slowly.
    packed_samples: bytes
    stride: int = _FIRST_STRIDE
    until_sample: int = _FIRST_STRIDE

    @property
    def samples(self) -> list[int]:
        """The first record that moved the standing, then every `stride`th."""
        packed = self.packed_samples
        return [int.from_bytes(packed[at : at + _WIDTH]) for at in range(0, len(packed), _WIDTH)]

    @property
    def first(self) -> int:
        return self.samples[0]

    @property
    def records(self) -> set[int]:
        return {*self.samples, self.lowest_at, self.highest_at, self.last}


# An account's courses, the pool in which it was moved, the record's number, and the new rating.
Waypoint = tuple[dict[str, Course], str, int, int]


def extend_courses(waypoints: Iterable[Waypoint]) -> None:
    """Takes a whole batch, oldest first, which is quicker than noting each during its game."""
    for courses, pool, record, rating in waypoints:
        if (course := courses.get(pool)) is None:
            courses[pool] = Course(record, rating, record, rating, record, record.to_bytes(_WIDTH))
            continue
        course.last = record
        if rating > course.highest:
            course.highest, course.highest_at = rating, record
        elif rating < course.lowest:
            course.lowest, course.lowest_at = rating, record
        course.until_sample = left = course.until_sample - 1
        if not left:
            course.packed_samples += record.to_bytes(_WIDTH)
            if len(course.packed_samples) > _MOST_SAMPLES * _WIDTH:
                course.packed_samples = b"".join(it.to_bytes(_WIDTH) for it in course.samples[::2])
                course.stride *= 2
            course.until_sample = course.stride
