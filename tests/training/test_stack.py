import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn

from lnt.training.inputs import Features
from lnt.training.loop import Batch, BestEpoch, Trainer
from lnt.training.sampling import Shuffler
from lnt.training.stack import Stack, initial_layers

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]


def plain_module(layers):
    modules = []
    for layer in layers:
        linear = nn.Linear(*layer.weight.shape[::-1])
        linear.load_state_dict(vars(layer))
        modules += [linear, nn.Tanh()]
    return nn.Sequential(*modules[:-1])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sizes", [[6, 3], [6, 5, 4, 3]])
def test_each_model_of_a_stack_trains_like_a_plain_module(sizes, storage, device):
    random, device = np.random.default_rng(0), torch.device(device)
    matrix = (random.normal(size=(40, 6)) * (random.random((40, 6)) < 0.4)).astype(np.float32)
    rows = random.integers(40, size=(12, 2, 8))
    targets = torch.as_tensor(random.random((12, 2, 3, 3, 8)), dtype=torch.float32)
    stack = Stack.of([initial_layers(sizes, seed) for seed in (0, 1)], arms=3, device=device)
    features = Features(storage(matrix), device)
    steps = zip(features.batches(rows), targets.to(device), strict=True)
    Trainer(stack, 0.1).train((Batch(inputs, lambda _, y=y: y.flatten(0, 1)) for inputs, y in steps), 0.05)
    predicted = stack.predict(features, np.tile(np.arange(40), (2, 1))).cpu()

    for trial, arm in np.ndindex(2, 3):
        module = plain_module(initial_layers(sizes, trial))
        optimizer = torch.optim.AdamW(module.parameters(), lr=0.05, weight_decay=0.1)
        for batch, target in zip(rows[:, trial], targets[:, trial, arm], strict=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(torch.as_tensor(matrix[batch])), target.T, reduction="sum").backward()
            optimizer.step()
        expected = module(torch.as_tensor(matrix)).log_softmax(1)
        assert torch.allclose(predicted[trial, arm].T, expected, atol=1e-4)
        alone = plain_module(stack.layers(trial, arm))(torch.as_tensor(matrix)).log_softmax(1)
        assert torch.allclose(alone, expected, atol=1e-4)


def test_each_model_keeps_the_first_epoch_with_its_best_score():
    stack = Stack([2, 3, 2], trials=1, arms=2, device=torch.device("cpu"))
    best = BestEpoch(stack)
    for epoch, scores in enumerate([[0.5, 0.1], [0.9, 0.2], [0.9, 0.3]], start=1):
        stack.parameters.fill_(epoch)
        best.offer(epoch, torch.tensor(scores))
    best.restore()
    assert best.epochs.tolist() == [2, 3]
    for arm, epoch in enumerate([2, 3]):
        assert all((part == epoch).all() for layer in stack.layers(0, arm) for part in vars(layer).values())


def test_a_shuffler_finishes_one_pass_before_it_starts_the_next():
    shuffler = Shuffler(np.arange(10), np.random.default_rng(0))
    passes = np.concatenate([shuffler.take(2, 3).ravel() for _ in range(5)]).reshape(3, 10)
    assert (np.sort(passes) == np.arange(10)).all()
    assert len({tuple(one) for one in passes}) == 3


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_gradient_of_gates_equals_that_of_autograd(form):
    random, cpu = np.random.default_rng(0), torch.device("cpu")
    matrix = (random.standard_normal((9, 5)) * (random.random((9, 5)) < 0.6)).astype(np.float32)
    rows, owners = random.integers(9, size=(2, 4)), torch.tensor([0, 0, 1, 2, 2])
    models = [initial_layers([5, 6, 3], seed) for seed in range(2)]
    gates, upstream = torch.rand(2, 3, 4, requires_grad=True), torch.randn(2, 3, 4)
    for trial, layers in enumerate(models):
        logits = plain_module(layers)(torch.tensor(matrix[rows[trial]]) * gates[trial, owners].T)
        logits.backward(upstream[trial].T)

    stack, inputs = Stack.of(models, 1, cpu), Features(form(matrix), cpu).batch(rows)
    found, outputs = torch.zeros(2, 3, 4), stack.forward(inputs.gated(gates.detach(), owners))
    stack.backward_to_gates(inputs, owners, outputs, upstream, found)
    torch.testing.assert_close(found, gates.grad)
