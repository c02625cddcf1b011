"""The networks that read symbols, and the dense head that the baseline has in place of the solver."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, grid_sample

from lnt.methods.solver_layer.items import Shape, channel_axis, sharing_a_reader
from lnt.methods.solver_layer.layer import Tensors
from lnt.rules.theories.theory import Theory
from lnt.rules.theories.variables import Variable

_HIDDEN = 128
_WIDE = 256
_CALIBRATION_NUMBERS = 10_000_000
# The most by which training turns (in radians), scales and shifts (in half sides) an image.
_TURN, _SCALE, _SHIFT = 0.2, 0.1, 0.12


class Reader(nn.Module):
    """From items of one shape to logits: a convolutional network for images, and an MLP for vectors."""

    mean: Tensor
    spread: Tensor

    def __init__(self, item: Shape, width: int) -> None:
        super().__init__()
        self.item = item
        channels, *sides = self._arranged(torch.empty(0, *item)).shape[1:]
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        trunk, features = _convolutions(channels, *sides) if sides else ([nn.Linear(channels, _WIDE), nn.ReLU()], _WIDE)
        self.layers = nn.Sequential(
            *trunk,
            nn.Linear(features, _HIDDEN, bias=False),
            nn.BatchNorm1d(_HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, width, bias=False),
            # Without this, the solver's gradients swing all the logits together until every item reads the same.
            nn.BatchNorm1d(width),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def calibrate(self, items: Tensor) -> None:
        """From now on, standardise each feature or channel as it is in these items."""
        spread, self.mean = torch.std_mean(self._arranged(items).transpose(0, 1).flatten(1), dim=1, correction=0)
        self.spread = spread.where(spread > 0, 1)

    def forward(self, items: Tensor, augment: bool = False) -> Tensor:
        arranged = self._arranged(items)
        if augment and arranged.ndim == 4:
            arranged = _jittered(arranged)
        standard = ((arranged.movedim(1, -1) - self.mean) / self.spread).contiguous().movedim(-1, 1)
        # Training is half as fast again in bfloat16, where the CPU has instructions for it.
        with torch.autocast("cpu", enabled=self.training and torch.cpu.get_capabilities().get("avx512_bf16", False)):
            return self.layers(standard).float()

    def _arranged(self, items: Tensor) -> Tensor:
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


def _jittered(images: Tensor) -> Tensor:
    """Each image turned, scaled and shifted a little, at random."""
    turn, scale, across, down = (torch.rand(4, len(images)) * 2 - 1).to(images.device)
    cos, sin = (1 + _SCALE * scale) * (_TURN * turn).cos(), (1 + _SCALE * scale) * (_TURN * turn).sin()
    matrices = torch.stack([cos, -sin, _SHIFT * across, sin, cos, _SHIFT * down], dim=1).view(-1, 2, 3)
    grid = affine_grid(matrices, list(images.shape), align_corners=False)
    return grid_sample(images, grid, padding_mode="border", align_corners=False)


class Perception(nn.Module):
    """From each input's images or vectors to its logits. Inputs of the same item shape and domain share a reader."""

    def __init__(self, theory: Theory, items: Mapping[str, Shape], widths: Mapping[str, int]) -> None:
        super().__init__()
        self.items = items
        self.groups = sharing_a_reader(theory, items)
        self.readers = nn.ModuleList(Reader(items[first.name], widths[first.name]) for first, *_ in self.groups)

    def calibrate(self, arrays: Tensors) -> None:
        for group, reader in zip(self.groups, self.readers, strict=True):
            assert isinstance(reader, Reader)
            stride = sum(arrays[variable.name].numel() for variable in group) // _CALIBRATION_NUMBERS + 1
            reader.calibrate(self._pooled(group, {own.name: arrays[own.name][::stride] for own in group}))

    def forward(self, arrays: Tensors, augment: bool = False) -> dict[str, Tensor]:
        logits: dict[str, Tensor] = {}
        for group, reader in zip(self.groups, self.readers, strict=True):
            rows = len(arrays[group[0].name])
            parts = reader(self._pooled(group, arrays), augment).split([rows * own.cell_count for own in group])
            logits |= {own.name: part.view(rows, *own.shape, -1) for own, part in zip(group, parts, strict=True)}
        return logits

    def output_scales(self) -> list[nn.Parameter]:
        """Those of each reader's last normalisation, which set how sure of itself it can be."""
        return [own for reader in self.readers if isinstance(reader, Reader) for own in reader.layers[-1].parameters()]

    def _pooled(self, group: list[Variable], arrays: Tensors) -> Tensor:
        return torch.cat([arrays[own.name].reshape(-1, *self.items[own.name]).float() for own in group])


class DenseHead(nn.Module):
    """From all the inputs' logits to those of each output, in shape (rows, *shape, values)."""

    def __init__(self, theory: Theory) -> None:
        super().__init__()
        self.outputs = theory.outputs
        self.sizes = [variable.cell_count * variable.size for variable in theory.outputs]
        self.layers = nn.Sequential(
            nn.Linear(sum(variable.cell_count * variable.size for variable in theory.inputs), _WIDE),
            nn.ReLU(),
            nn.Linear(_WIDE, _WIDE),
            nn.ReLU(),
            nn.Linear(_WIDE, sum(self.sizes)),
        )

    def forward(self, logits: Tensors) -> dict[str, Tensor]:
        parts = self.layers(torch.cat([own.flatten(1) for own in logits.values()], dim=1)).split(self.sizes, dim=1)
        return {own.name: part.view(-1, *own.shape, own.size) for own, part in zip(self.outputs, parts, strict=True)}
