"""The records that outline one standing's whole past, so that a chart need not read it all."""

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

    @staticmethod
    def beginning(record: int, rating: int) -> "Course":
        return Course(record, rating, record, rating, record, record.to_bytes(_WIDTH))

    def note(self, record: int, rating: int) -> None:
        self.last = record
        if rating > self.highest:
            self.highest, self.highest_at = rating, record
        elif rating < self.lowest:
            self.lowest, self.lowest_at = rating, record
        self.until_sample = left = self.until_sample - 1
        if not left:
            self.packed_samples += record.to_bytes(_WIDTH)
            if len(self.packed_samples) > _MOST_SAMPLES * _WIDTH:
                self.packed_samples = b"".join(it.to_bytes(_WIDTH) for it in self.samples[::2])
                self.stride *= 2
            self.until_sample = self.stride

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
