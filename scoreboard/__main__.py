"""Run the programs named, or all, and rewrite the page. The others keep their recorded rows."""

import sys

from scoreboard import page, records
from scoreboard.programs import PROGRAMS

names = sys.argv[1:] or list(PROGRAMS)
if unknown := [name for name in names if name not in PROGRAMS]:
    sys.exit(f"The scoreboard has no {', '.join(unknown)}. Choose from {', '.join(PROGRAMS)}.")
for name in names:
    records.run(name)
    page.rewrite()
print(page.table())
