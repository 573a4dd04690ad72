"""mirt, catR and TAM as engines for `pyirtbridge.compare`."""

from r_comparison.engines.catr import CatR, RecordedCatR
from r_comparison.engines.mirt import Mirt
from r_comparison.engines.tam import Tam

__all__ = ["CatR", "Mirt", "RecordedCatR", "Tam"]
