import numpy as np
import pytest
import torch

from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.trainer import WARMUP_STEPS, Loss, Trainer


class NoisyQuadraticLoss(Loss):
    title = "quadratic"
    learning_rate = 0.1

    def __init__(self):
        super().__init__()
        self.position = torch.nn.Parameter(torch.zeros(3, 2))

    def get_trainable_parameters(self):
        return [self.position]

    def compute_loss(self):
        return (self.position - torch.rand(3, 2)).square().sum()


class LinearLoss(NoisyQuadraticLoss):
    """Under a constant gradient, each update of Adam equals the learning rate."""

    def compute_loss(self):
        return -self.position.sum()


def test_learning_rate_warms_up_and_follows_a_cosine(tmp_path):
    loss = LinearLoss()
    positions = []
    trainer = Trainer(
        CheckpointManager(tmp_path / "model", ""),
        lambda *_: lambda _: positions.append(loss.position[0, 0].item()),
    )
    trainer.fit(loss, 200)
    steps = np.arange(200)
    factors = np.minimum((steps + 1) / WARMUP_STEPS, 1) * (1 + np.cos(np.pi * steps / 200)) / 2
    np.testing.assert_allclose(np.diff(positions), loss.learning_rate * factors, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "soap"])
def test_resumed_fit_equals_an_uninterrupted_one(tmp_path, monkeypatch, optimizer):
    monkeypatch.setattr(NoisyQuadraticLoss, "optimizer", optimizer)
    monkeypatch.setattr("larp_ros.training.checkpoints.SAVE_SECONDS", 0)

    def fit_until(identity, last_step):
        """Returns the step that it started from, and the result."""
        torch.manual_seed(0)
        loss = NoisyQuadraticLoss()
        counts = []

        def advance(count):
            counts.append(count)
            if sum(counts) >= last_step:
                raise KeyboardInterrupt

        trainer = Trainer(CheckpointManager(tmp_path / "model", identity), lambda *_: advance)
        with pytest.raises(KeyboardInterrupt):
            trainer.fit(loss, 40)
        return counts[0], loss.position.tolist()

    first_step, expected = fit_until("uninterrupted", 40)
    assert first_step == 0
    fit_until("interrupted", 25)
    assert fit_until("interrupted", 40) == (25, expected)


def test_truncated_checkpoint_is_ignored(tmp_path):
    checkpoints = CheckpointManager(tmp_path / "model", "")
    loss = NoisyQuadraticLoss()
    checkpoints.save(loss.title, [loss], 7)
    assert checkpoints.restore(loss.title, [loss]) == 7
    (path,) = tmp_path.rglob("*.pt")
    path.write_bytes(path.read_bytes()[:-30])
    assert checkpoints.restore(loss.title, [loss]) == 0
