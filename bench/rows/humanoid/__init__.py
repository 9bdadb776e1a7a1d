"""The row cheetah, with Gymnasium's humanoid."""
