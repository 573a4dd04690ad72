"""Which settings gave another program's scores: a search on a subsample of people, then a check on all of them."""

from pyirtbridge.explanation.api import explain, explain_codes
from pyirtbridge.explanation.grids import CandidateGrid
from pyirtbridge.explanation.known_prior import PosteriorMeans, fitting_grids
from pyirtbridge.explanation.result import Explanation
from pyirtbridge.explanation.subsample import evenly

__all__ = ["CandidateGrid", "Explanation", "PosteriorMeans", "evenly", "explain", "explain_codes", "fitting_grids"]
