import numpy as np
import pytest
import torch

from lnt.methods.distillation.auto.cross_validation import CrossValidation
from lnt.training.stack import Layer

LABELS = (np.arange(500) % 5 == 0).astype(np.int64)
NOISE = np.random.default_rng(0).normal(0, 2, (2, 500)).astype(np.float32)


def cross_validation(logits):
    return CrossValidation(logits, LABELS, weights=np.ones(500), fallback=np.array([0.8, 0.2]), curve=[])


def test_a_model_that_knows_nothing_falls_back_on_the_commonest_class():
    assert np.mean(NOISE.argmax(axis=0) == LABELS) < 0.6
    assert np.mean(cross_validation(NOISE).calibrated.argmax(axis=0) == LABELS) == pytest.approx(0.8, abs=0.03)


def test_a_model_that_knows_something_keeps_its_answers():
    logits = NOISE / 2 + 2 * np.eye(2, dtype=np.float32)[:, LABELS]
    assert np.array_equal(cross_validation(logits).calibrated.argmax(axis=0), logits.argmax(axis=0))


def test_a_layer_with_the_calibration_folded_in_gives_the_calibrated_predictions():
    layer = cross_validation(NOISE).calibration.folded_into(Layer(torch.eye(2), torch.zeros(2)))
    said = (layer.weight @ torch.as_tensor(NOISE) + layer.bias[:, None]).log_softmax(dim=0)
    assert np.allclose(said, cross_validation(NOISE).calibrated, atol=1e-6)
