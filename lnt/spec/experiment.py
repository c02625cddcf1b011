"""An experiment of any kind."""

from typing import TypeAlias

from pydantic import TypeAdapter

from lnt.spec.distill import DistillExperiment

Experiment: TypeAlias = DistillExperiment
EXPERIMENT: TypeAdapter[Experiment] = TypeAdapter(Experiment)
