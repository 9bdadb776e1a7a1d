"""Times Pullback beside its peers, whatever the row."""
