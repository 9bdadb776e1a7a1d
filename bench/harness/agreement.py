"""Decides whether a peer computed the same thing as Pullback."""

import numpy as np

from harness.contract import Answer

# Relative. Float32 sums taken in different orders drift apart over a thousand steps.
LOSS_TOLERANCE = 1e-4
# Rounding can also switch a wall on or off at a node, and one such switch moves mpm2d's gradient by 0.3%.
GRADIENT_TOLERANCE = 1e-2


def disagreement(answer: Answer, reference: Answer, whose: str = "Pullback's") -> str | None:
    """Says how the answers differ, or None if they agree. A NaN agrees with nothing."""
    if reference.loss is not None:
        loss = np.nan if answer.loss is None else answer.loss
        if not abs(loss - reference.loss) <= (reference.tolerance or LOSS_TOLERANCE) * abs(reference.loss):
            return f"its loss is {loss:.7g} and {whose} is {reference.loss:.7g}"
    if answer.gradient.shape != reference.gradient.shape:
        return f"its gradient has shape {answer.gradient.shape} and {whose} has {reference.gradient.shape}"
    tolerance = reference.tolerance or GRADIENT_TOLERANCE
    if reference.strays:
        return _too_many_strays(answer, reference, tolerance)
    distance = np.linalg.norm(answer.gradient - reference.gradient)
    length = np.linalg.norm(reference.gradient)
    if not distance <= tolerance * length:
        return f"its gradient is {distance:.3g} from {whose}, whose length is {length:.3g}"
    return None


def _too_many_strays(answer: Answer, reference: Answer, tolerance: float) -> str | None:
    distances = np.linalg.norm(answer.gradient - reference.gradient, axis=1)
    if not np.isfinite(distances).all():
        return "its gradient or Pullback's is not finite"
    count = np.count_nonzero(distances > tolerance * np.linalg.norm(reference.gradient, axis=1))
    if count > reference.strays:
        return f"the gradients of {count} members differ from Pullback's, and only {reference.strays} may"
    return None
