"""The contracts: one base class for each kind of component, and the data types of their methods."""

from platform_core.contracts.detector import Detector, Signal
from platform_core.contracts.learner import (
    BatchLearner,
    Capabilities,
    Event,
    InvarianceExemptions,
    Learner,
    Method,
    Pool,
)
from platform_core.contracts.metric import Metric, Windows
from platform_core.contracts.protocol import Predictions, Protocol, Trial
from platform_core.contracts.reporter import Reporter
from platform_core.contracts.stream import Stream
from platform_core.contracts.suite import Suite
from platform_core.contracts.transformer import FeatureMap, Resampler, Transformer

__all__ = [
    "BatchLearner",
    "Capabilities",
    "Detector",
    "Event",
    "FeatureMap",
    "InvarianceExemptions",
    "Learner",
    "Method",
    "Metric",
    "Pool",
    "Predictions",
    "Protocol",
    "Reporter",
    "Resampler",
    "Signal",
    "Stream",
    "Suite",
    "Transformer",
    "Trial",
    "Windows",
]
