"""Benchmarks of Pullback against itself, one module each.

Each defines `measure(options, rounds, timeout_seconds)`, as `harness.contract.Measure` describes. The harness
finds them by name.
"""
