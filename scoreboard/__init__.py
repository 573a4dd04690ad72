"""Real programs on the conformance suite. `make scoreboard` runs them and rewrites docs/scoreboard.md."""
