"""What a model keeps of its training rows, to check new rows and to explain its predictions."""

from pydantic import BaseModel, ConfigDict, NonNegativeFloat

from lnt.data.checks.statistics import TrainingStatistics


class TrainingSummary(BaseModel):
    """It is empty in a file of format 1 or 2, and for a model that does not read table rows."""

    model_config = ConfigDict(allow_inf_nan=False)

    statistics: TrainingStatistics = TrainingStatistics()
    average_features: list[float] = []
    """The mean of each feature that does not come from text, and of each condition. They make the reference row."""
    importances: dict[str, NonNegativeFloat] = {}
    """Each column's share of all contributions, from the largest to the smallest."""
