"""The networks that read symbols from images or vectors."""

import math
from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample

from lnt.methods.solver_layer.item_shapes import Shape, channel_axis, reader_groups
from lnt.methods.solver_layer.layer import Tensors
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable

_HIDDEN = 128
_WIDE = 256
_CALIBRATION_NUMBERS = 10_000_000
# The largest rotation (in radians), scaling and shift (in half image sides) of the augmentation.
_ROTATION, _SCALE, _SHIFT = 0.2, 0.1, 0.12


class SymbolReader(nn.Module):
    """From items of one shape to logits: a convolutional network for images, and an MLP for vectors."""

    mean: Tensor
    spread: Tensor

    def __init__(self, item: Shape, width: int) -> None:
        super().__init__()
        self.item = item
        channels, *sides = self._channels_first(torch.empty(0, *item)).shape[1:]
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        trunk, features = _convolutions(channels, *sides) if sides else ([nn.Linear(channels, _WIDE), nn.ReLU()], _WIDE)
        self.layers = nn.Sequential(
            *trunk,
            nn.Linear(features, _HIDDEN, bias=False),
            nn.BatchNorm1d(_HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, width, bias=False),
            # Without this, the solver's gradients move all logits together until every item is read as one value.
            nn.BatchNorm1d(width),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def calibrate(self, items: Tensor) -> None:
        """From now on, standardise each feature or channel as it is in these items."""
        spread, self.mean = torch.std_mean(self._channels_first(items).transpose(0, 1).flatten(1), dim=1, correction=0)
        self.spread = spread.where(spread > 0, 1)

    def forward(self, items: Tensor, augment: bool = False) -> Tensor:
        arranged = self._channels_first(items)
        if augment and arranged.ndim == 4:
            arranged = _augmented(arranged)
        standard = ((arranged.movedim(1, -1) - self.mean) / self.spread).contiguous().movedim(-1, 1)
        # Training is 1.5 times as fast in bfloat16, on a CPU that has instructions for it.
        with torch.autocast("cpu", enabled=self.training and torch.cpu.get_capabilities().get("avx512_bf16", False)):
            return self.layers(standard).float()

    def _channels_first(self, items: Tensor) -> Tensor:
        """Shape (items, channels, height, width), or (items, features)."""
        axis = channel_axis(self.item)
        if axis is not None:
            return items.movedim(axis + 1, 1).float()
        return (items if len(self.item) == 1 else items.unsqueeze(1)).float()


def _convolutions(channels: int, height: int, width: int) -> tuple[list[nn.Module], int]:
    """Layers that shrink an image to at most 4 by 4, and the number of features that they give."""
    halvings = max(0, math.ceil(math.log2(max(height, width) / 8)))
    stages = [(32, 5, 2 if halvings else 1), *[(48, 3, 2)] * (halvings - 1), (64, 3, 1), (64, 3, 2)]
    layers: list[nn.Module] = []
    for filters, kernel, stride in stages:
        convolution = nn.Conv2d(channels, filters, kernel, stride, padding=kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)]
        channels, height, width = filters, math.ceil(height / stride), math.ceil(width / stride)
    return [*layers, nn.Flatten()], channels * height * width


def _augmented(images: Tensor) -> Tensor:
    """Each image rotated, scaled and shifted a little, at random."""
    angle, scale, across, down = (torch.rand(4, len(images)) * 2 - 1).to(images.device)
    cos, sin = (1 + _SCALE * scale) * (_ROTATION * angle).cos(), (1 + _SCALE * scale) * (_ROTATION * angle).sin()
    matrices = torch.stack([cos, -sin, _SHIFT * across, sin, cos, _SHIFT * down], dim=1).view(-1, 2, 3)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="border", align_corners=False)


class Perception(nn.Module):
    """From each input's images or vectors to its logits. Inputs of the same item shape and domain share a reader."""

    def __init__(self, theory: Theory, items: Mapping[str, Shape], widths: Mapping[str, int]) -> None:
        super().__init__()
        self.items = items
        self.groups = reader_groups(theory, items)
        self.readers = nn.ModuleList(SymbolReader(items[first.name], widths[first.name]) for first, *_ in self.groups)

    def calibrate(self, arrays: Tensors) -> None:
        for group, reader in zip(self.groups, self.readers, strict=True):
            assert isinstance(reader, SymbolReader)
            stride = sum(arrays[variable.name].numel() for variable in group) // _CALIBRATION_NUMBERS + 1
            sampled = {variable.name: arrays[variable.name][::stride] for variable in group}
            reader.calibrate(self._pooled(group, sampled))

    def forward(self, arrays: Tensors, augment: bool = False) -> dict[str, Tensor]:
        logits: dict[str, Tensor] = {}
        for group, reader in zip(self.groups, self.readers, strict=True):
            rows = len(arrays[group[0].name])
            sizes = [rows * variable.cell_count for variable in group]
            for variable, part in zip(group, reader(self._pooled(group, arrays), augment).split(sizes), strict=True):
                logits[variable.name] = part.view(rows, *variable.shape, -1)
        return logits

    def output_scales(self) -> list[nn.Parameter]:
        """The parameters of each reader's last batch norm, which determine how confident it can be."""
        return [scale for reader in self.readers for scale in cast(SymbolReader, reader).layers[-1].parameters()]

    def _pooled(self, group: list[Variable], arrays: Tensors) -> Tensor:
        return torch.cat([arrays[variable.name].reshape(-1, *self.items[variable.name]).float() for variable in group])
