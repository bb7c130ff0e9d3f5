import torch

from larp_ros.export.weights import create_network, load_network
from larp_ros.training.pretrained import PretrainedModel


def test_matching_weights_load_silently(model, caplog):
    dynamics = create_network(model.metadata).dynamics
    PretrainedModel("pendulum").load_weights(dynamics, "dynamics")
    expected = load_network(model.metadata, model.files).dynamics.state_dict()
    torch.testing.assert_close(dynamics.state_dict(), expected)
    assert not caplog.text


def test_each_tensor_that_is_not_reused_is_logged(model, caplog):
    training = model.metadata.training.replace_fields(width=16)
    dynamics = create_network(model.metadata.replace_fields(training=training)).dynamics
    PretrainedModel("pendulum").load_weights(dynamics, "dynamics")
    assert "network.2.weight" in caplog.text
    assert "log_gains" not in caplog.text
    assert dynamics.log_gains.any()
