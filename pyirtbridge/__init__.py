"""Score tests under item response theory, audit the estimators, and check them against other programs."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi. They load on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
