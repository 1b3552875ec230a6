"""The FLARE components. Jobs and kits list them by name, so the names are permanent."""

from fedseg.federation.aggregator import FedAvgAggregator
from fedseg.federation.executor import SegmentationExecutor
from fedseg.federation.storage import KitStorage
from fedseg.federation.workflow import SegmentationScatterAndGather

__all__ = ["FedAvgAggregator", "KitStorage", "SegmentationExecutor", "SegmentationScatterAndGather"]
