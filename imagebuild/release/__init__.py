"""Candidates, verdicts and release tags."""
