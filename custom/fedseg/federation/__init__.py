"""The FLARE components. Jobs and kits list these three by name, so the names are permanent."""

from fedseg.federation.aggregator import FedAvgAggregator
from fedseg.federation.executor import SegmentationExecutor
from fedseg.federation.workflow import SegmentationScatterAndGather

__all__ = ["FedAvgAggregator", "SegmentationExecutor", "SegmentationScatterAndGather"]
