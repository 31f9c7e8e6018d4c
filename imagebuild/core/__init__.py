"""Decisions, as pure functions: resolve, rules, render, keys, plan, verdicts."""
