"""A program is a layer in PyTorch and in JAX."""

import jax
import pullback
import torch
from growth import growth


def test_pytorch(client):
    rate = torch.tensor(2.0, requires_grad=True)
    total = pullback.torch.rollout(client.session(growth()), inputs={"M": rate})["total"][0]
    total.backward()
    assert (total.item(), rate.grad.item()) == (24, 36)


def test_jax(client):
    session = client.session(growth())

    def total(rate):
        return pullback.jax.rollout(session, inputs={"M": rate})["total"][0]

    totals, slopes = jax.jit(jax.vmap(jax.value_and_grad(total)))(jax.numpy.array([1.0, 2.0]))
    assert (totals.tolist(), slopes.tolist()) == ([3, 24], [9, 36])
