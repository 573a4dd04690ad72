"""Each kind of wrong answer, from a direct call of the program. No adapter and none of our scoring takes part."""
