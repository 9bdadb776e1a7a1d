"""The row cheetah, with Gymnasium's ant."""
