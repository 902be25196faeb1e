"""The review of both papers: its studies, its statistics, and a rule for each claim."""
