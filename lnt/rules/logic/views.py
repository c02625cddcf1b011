"""Reading a tensor of shape (columns, rows, *positions) through a view."""

from torch import Tensor, constant_pad_nd

from lnt.rules.logic.circuit import View


class Reading:
    """A view for a reader with so many axes of positions. All that needs no tensor is worked out once."""

    def __init__(self, view: View, axes: int) -> None:
        self.tensor, self._others = view.tensor, view.others
        self._summed = [2 + axis for axis, slot in enumerate(view.slots) if slot is None]
        self._offsets = view.offsets if any(view.offsets) else ()
        slots = [slot for slot in view.slots if slot is not None]
        self._order = [0, 1, *(2 + slots.index(slot) for slot in sorted(slots))] if slots != sorted(slots) else []
        self._absent = [2 + slot for slot in range(axes) if slot not in slots]

    def summed(self, columns: Tensor) -> Tensor:
        if self._others is not None:
            return columns.sum(2 + self._others, keepdim=True) - columns
        return columns.sum(self._summed) if self._summed else columns

    def placed(self, columns: Tensor) -> Tensor:
        """Shifted by the offsets, with zeros from beyond the edges, and laid along the reader's axes."""
        if self._offsets:
            sizes = columns.shape[2:]
            shifts = [max(-size, min(offset, size)) for offset, size in zip(self._offsets, sizes, strict=True)]
            columns = constant_pad_nd(columns, [margin for shift in reversed(shifts) for margin in (-shift, shift)])
        if self._order:
            columns = columns.permute(self._order)
        for axis in self._absent:
            columns = columns.unsqueeze(axis)
        return columns
