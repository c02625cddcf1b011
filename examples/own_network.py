"""Rules as the teacher of your own network, in your own loop: `python examples/own_network.py`."""

import torch

from lnt.nn import DistillationLoss, distill_weight, rule_evidence

CLASSES = ["outside", "inside"]
RULES = [
    {"name": "centre", "when": "abs(x0) < 0.9 and abs(x1) < 0.9", "then": "inside"},
    {"name": "rim", "when": "abs(x0) + abs(x1) > 2.2", "then": "outside"},
]
LABELED, STEPS = 12, 300


def draw(rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Points in a square, and whether each lies inside a circle."""
    points = 4 * torch.rand(rows, 2) - 2
    return points, (points.norm(dim=1) < 1.4).long()


def train(points: torch.Tensor, labels: torch.Tensor, rules: list[dict]) -> torch.nn.Module:
    network = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.ReLU(), torch.nn.Linear(32, len(CLASSES)))
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.01)
    evidence = rule_evidence(rules, points, CLASSES)
    criterion = DistillationLoss()
    for step in range(STEPS):
        batch = torch.cat([torch.arange(LABELED), torch.randint(LABELED, len(points), (64,))])
        weight = distill_weight(step, maximum=0.65, ramp_up_epochs=50)
        loss = criterion(network(points[batch]), labels[batch], evidence[batch], weight)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


def main() -> None:
    torch.manual_seed(0)
    (points, labels), (test_points, test_labels) = draw(1_000), draw(2_000)
    labels[LABELED:] = -1
    for title, rules in (("labels alone", []), ("with rules", RULES)):
        predicted = train(points, labels, rules)(test_points).argmax(dim=1)
        print(f"{title}: {(predicted == test_labels).float().mean():.1%}")


if __name__ == "__main__":
    main()
