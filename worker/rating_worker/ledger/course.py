"""The records that outline one standing's whole past, so that a chart need not read it all."""

import msgspec

_FIRST_STRIDE = 4
_MOST_SAMPLES = 64


class Course(msgspec.Struct, array_like=True, gc=False):
    """Records are given by their numbers. An account stores it as it is, in this order."""

    last: int
    lowest: int
    lowest_at: int
    highest: int
    highest_at: int
    # The first record that moved the standing, then every `stride`th.
    samples: list[int]
    stride: int = _FIRST_STRIDE
    since_sample: int = 0

    @staticmethod
    def beginning(record: int, rating: int) -> "Course":
        return Course(record, rating, record, rating, record, [record])

    def note(self, record: int, rating: int) -> None:
        self.last = record
        if rating > self.highest:
            self.highest, self.highest_at = rating, record
        elif rating < self.lowest:
            self.lowest, self.lowest_at = rating, record
        self.since_sample += 1
        if self.since_sample == self.stride:
            self.since_sample = 0
            self.samples.append(record)
            if len(self.samples) > _MOST_SAMPLES:
                self.samples, self.stride = self.samples[::2], 2 * self.stride

    @property
    def first(self) -> int:
        return self.samples[0]

    @property
    def records(self) -> set[int]:
        return {*self.samples, self.lowest_at, self.highest_at, self.last}
