"""The benchmark rows, one package each.

A row holds `with_pullback.py` and a `peer_NAME.py` for each peer. Each of those defines
`prepare(options)`, as `harness.contract.Prepare` describes. The harness finds them by name.
"""
