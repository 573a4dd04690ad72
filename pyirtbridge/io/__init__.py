"""Tables and legacy programs' files in, results out."""

from pyirtbridge.io.banks import read_bank, write_bank
from pyirtbridge.io.output import write_table
from pyirtbridge.io.responses import read_responses
from pyirtbridge.io.scores import read_scores
from pyirtbridge.io.streaming import score_file
from pyirtbridge.io.tables import read_table

__all__ = ["read_bank", "read_responses", "read_scores", "read_table", "score_file", "write_bank", "write_table"]
