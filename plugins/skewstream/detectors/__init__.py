"""Concept drift detectors."""

from platform_core import Detector, hookimpl
from skewstream.detectors.adwin import Adwin
from skewstream.detectors.ddm_oci import DdmOci
from skewstream.detectors.lfr import Lfr
from skewstream.detectors.pauc_ph import PaucPh


@hookimpl
def register_detectors() -> list[type[Detector]]:
    return [Adwin, DdmOci, Lfr, PaucPh]
