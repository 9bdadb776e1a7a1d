"""What the batch adds to the `robot` row's problem."""

ROBOTS = 256
# Between any two contenders, rounding to float32 changes a contact, and with it the gradient, in about 10 of
# the robots. Which ones they are depends on the pair.
STRAYS = 25
