"""Files of answers: what each column is, and what each code means."""
