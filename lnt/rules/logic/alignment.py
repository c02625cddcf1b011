"""Summing, shifting and permuting a tensor, so that its position axes match those of the operation that reads it."""

from torch import Tensor, constant_pad_nd

from lnt.rules.logic.circuit import AlignedTensor


class Aligner:
    """Aligns one tensor for a reader with `axes` position axes. The steps are worked out once, in advance."""

    def __init__(self, source: AlignedTensor, axes: int) -> None:
        self.tensor, self._others = source.tensor, source.others
        self._summed = [2 + axis for axis, slot in enumerate(source.reader_axes) if slot is None]
        self._offsets = source.offsets if any(source.offsets) else ()
        reader_axes = [slot for slot in source.reader_axes if slot is not None]
        self._order = (
            [0, 1, *(2 + reader_axes.index(slot) for slot in sorted(reader_axes))]
            if reader_axes != sorted(reader_axes)
            else []
        )
        self._absent = [2 + slot for slot in range(axes) if slot not in reader_axes]

    def summed(self, columns: Tensor) -> Tensor:
        if self._others is not None:
            return columns.sum(2 + self._others, keepdim=True) - columns
        return columns.sum(self._summed) if self._summed else columns

    def aligned(self, columns: Tensor) -> Tensor:
        """The tensor shifted by its offsets, padded with zeros, and with its axes in the reader's order."""
        if self._offsets:
            sizes = columns.shape[2:]
            shifts = [max(-size, min(offset, size)) for offset, size in zip(self._offsets, sizes, strict=True)]
            columns = constant_pad_nd(columns, [margin for shift in reversed(shifts) for margin in (-shift, shift)])
        if self._order:
            columns = columns.permute(self._order)
        for axis in self._absent:
            columns = columns.unsqueeze(axis)
        return columns
