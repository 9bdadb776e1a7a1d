"""The benchmark rows, one package each.

A row holds `with_pullback.py` and a `peer_NAME.py` for each peer. Each of those defines
`prepare(options)`, as `harness.contract.Prepare` describes. The harness finds them by name.

A `peer_plain_NAME.py` is written as its framework's tutorials would, and is not tuned. A row with a
`program.py` times that text in the simulator `program`.
"""
