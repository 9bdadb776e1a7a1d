"""What the batch adds to the `robot` row's problem."""

from harness.contract import Options


def robots(options: Options) -> int:
    return 16_384 if options.device == "cuda" else 256


def strays(options: Options) -> int:
    """Between any two contenders, rounding to float32 changes a contact, and with it the gradient, in about
    10 robots of 256. Which ones they are depends on the pair."""
    return robots(options) * 25 // 256
