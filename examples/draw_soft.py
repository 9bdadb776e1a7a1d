"""Optimises the scenes of docs/soft-examples.md, prints their figures, and draws each.

build/bin/pullback serve --listen localhost:50051 &
python examples/draw_soft.py --server localhost:50051 --out docs/images
"""

import argparse
from pathlib import Path

import numpy as np
import pullback
from make_soft import SCENES, TRUTHS

NAMES = ["gelatin", "plasticine", "sand", "napkin"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    options = parser.parse_args()
    with pullback.connect(options.server) as client:
        for name in options.only:
            with client.session(SCENES / f"{name}.yaml") as session:
                first = session.evaluate().loss
                result = session.optimize()
                session.update(inputs=result.best_inputs)
                print(f"{name}: the loss falls from {first:.3g} to {result.best_loss:.3g}")
                for key, truth in TRUTHS.get(name, {}).items():
                    print(f"  {key} {np.mean(result.best_inputs[key]):.5g} (truth {truth:.5g})")
                pullback.plot.draw(session, options.out / f"{name}.gif", frames=24, size=300, fps=12.5)


if __name__ == "__main__":
    main()
