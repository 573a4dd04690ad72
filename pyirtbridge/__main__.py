"""`python -m pyirtbridge`."""

from pyirtbridge.cli import main

main()
