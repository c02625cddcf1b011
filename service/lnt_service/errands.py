"""Stand-ins for the modules of `sidework`, whose functions the API hands to a sidecar without importing them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["checking", "pairing", "predictor", "tables", "variants", "workbenches"]


class _StandIn:
    def __init__(self, module: str) -> None:
        self._module = f"lnt_service.sidework.{module}"

    def __getattr__(self, function: str) -> Callable[..., Any]:
        return partial(_call, self._module, function)


def _call(module: str, function: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(module), function)(*arguments, **options)


if TYPE_CHECKING:
    from lnt_service.sidework import checking, pairing, predictor, tables, variants, workbenches
else:
    checking, pairing, predictor, tables, variants, workbenches = map(_StandIn, __all__)
