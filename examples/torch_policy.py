"""Trains a PyTorch policy in the client to walk a spring robot that lives on the server.

    python examples/torch_policy.py --out build/policy

The loop is closed: the policy sees the robot's state and sets its springs, the server takes a few steps, and
the state that comes back starts the next rollout. Autograd chains the rollouts and the policy.
"""

import argparse
import math
import sys
from pathlib import Path

import pullback
import torch

State = dict[str, torch.Tensor]  # `x` and `v`, each [robot, node, axis].

SCENE = Path(__file__).with_name("arch.yaml")
DT = 0.004
HOLD = 8  # Steps for each decision of the policy.
WINDOW = 8  # Decisions for each update. The gradient goes no further back.
EPISODE = 10  # Windows from a standing start.
ROBOTS = 8  # They go as one batch, each with a shove of its own.
PACE = 0.2
OMEGA = 2 * math.pi / (WINDOW * HOLD * DT)  # The clock turns once in a window.


class Policy(torch.nn.Module):
    """From a clock and the body's shape, height and velocities to a control for each spring."""

    def __init__(self, nodes: int, springs: int) -> None:
        super().__init__()
        self.hidden = torch.nn.Linear(4 * nodes + 3, 32)
        self.output = torch.nn.Linear(32, springs)

    def forward(self, time: float, x: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        centre = x.mean(1, keepdim=True)
        clock = 4 * torch.tensor([math.sin(OMEGA * time), math.cos(OMEGA * time)]).expand(len(x), 2)
        features = torch.cat([clock, 5 * (x - centre).flatten(1), 5 * centre[..., 1], v.flatten(1)], dim=1)
        return torch.tanh(self.output(torch.tanh(self.hidden(features))))


def load_body() -> dict[str, object]:
    """The robot without the server's own policy."""
    scene = pullback.load_scene(SCENE)
    return {
        "simulator": "springs",
        "settings": {"steps": HOLD, "dt": DT, "ground": scene["settings"]["ground"]},
        "inputs": {name: value for name, value in scene["inputs"].items() if not name.startswith("policy_")},
        "outputs": ["x", "v"],
    }


def walk(session: pullback.Session, policy: Policy, state: State, decisions: int) -> State:
    """Gives the states at the start and after each decision, as [frame, robot, node, axis]."""
    states = [state]
    for decision in range(decisions):
        frames = pullback.torch.rollout(
            session, batch={**state, "actuation": policy(decision * HOLD * DT, **state)}
        )
        state = {name: value[:, -1] for name, value in frames.items()}
        states.append(state)
    return {name: torch.stack([state[name] for state in states]) for name in state}


def train(session: pullback.Session, policy: Policy, start: torch.Tensor, episodes: int) -> None:
    optimizer = torch.optim.Adam(policy.parameters(), lr=0.006)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, episodes * EPISODE)
    for episode in range(1, episodes + 1):
        x = start.expand(ROBOTS, -1, -1)
        state = {"x": x, "v": 0.1 * torch.randn_like(x)}
        for _ in range(EPISODE):
            path = walk(session, policy, state, WINDOW)
            centre = path["x"].mean(2)
            pace = (centre[-1, :, 0] - centre[0, :, 0]) / (WINDOW * HOLD * DT)
            hops = centre[..., 1] - start[:, 1].mean()
            loss = (pace - PACE).square().mean() + 100 * hops.square().mean()
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(policy.parameters(), 0.1)
            optimizer.step()
            schedule.step()
            state = {name: value[-1].detach() for name, value in path.items()}
        print(f"episode {episode:3}: the robots travel {(state['x'] - x)[..., 0].mean():.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a PyTorch policy through a remote robot.")
    parser.add_argument("--server", metavar="ADDRESS", help="by default, a private one is started")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the results go")
    parser.add_argument("--episodes", type=int, default=10, metavar="N", help="%(default)s by default")
    parser.add_argument("--seed", type=int, default=1, help="of the weights and the starts")
    args = parser.parse_args()
    if args.episodes < 1:
        parser.error("--episodes must be at least 1")
    args.out.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(args.seed)

    with pullback.connect(args.server) if args.server else pullback.local() as client:
        session = client.session(load_body())
        body = session.inputs()
        start = torch.tensor(body["x"], dtype=torch.float32)
        policy = Policy(len(start), len(body["edges"]))

        @torch.no_grad()  # So the server keeps no tapes.
        def trial() -> torch.Tensor:
            standing = {"x": start[None], "v": torch.zeros_like(start[None])}
            return walk(session, policy, standing, EPISODE * WINDOW)["x"][:, 0]

        films = {"Before": trial()}
        train(session, policy, start, args.episodes)
        films["After"] = trial()

    torch.save(policy.state_dict(), args.out / "policy.pt")
    pullback.plot.springs(films, body, args.out / "torch_policy.gif", ground=0, size=320)
    before, after = ((x[-1] - x[0])[:, 0].mean() for x in films.values())
    print(f"The robot travels {before:.3f} before training and {after:.3f} after. See {args.out}.")


if __name__ == "__main__":
    try:
        main()
    except (pullback.Error, OSError) as error:
        sys.exit(f"error: {error}")
