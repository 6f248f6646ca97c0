"""What a CPU can check of running on a GPU. The rest is in benchmarks/gpu.py."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mechsparse.estimator import history
from mechsparse.model import Architecture, DenseTransition, SequenceVAE
from mechsparse.training import Config, Constraint, Descent, Phase, Trainer, Windows, algorithm

SIZES = Architecture(width=4, depth=1, mechanism_width=8, dense_width=4)
HOST_READS = {"_local_scalar_dense", "nonzero", "masked_select", "is_nonzero", "equal"}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.add(func.overloadpacket.__name__)
        return func(*args, **(kwargs or {}))


def parts(device):
    data = Windows.of(torch.randn(120, 5), torch.randn(120, 2), [3] * 40, 1)
    data = replace(data, **{k: v.to(device) for k, v in vars(data).items() if torch.is_tensor(v)})
    return SequenceVAE(5, 3, 2, True, SIZES).to(device), data


def test_a_step_reads_no_value_back_but_a_record_does():
    model, data = parts("cpu")
    config, phase = Config(SIZES), Phase("masks", range(99), descent=Descent(50))
    trainer = Trainer(model, data, config, [phase], Constraint(model.transition.mask, 4, config))
    steps = iter(trainer)
    next(steps)  # a descent begins by counting the edges
    with Operations() as stepping:
        for _ in range(22):  # long enough for SOAP to refresh its bases
            terms = next(steps)
    with Operations() as recording:
        history.record(trainer, data, terms)
    assert "linalg_qr" in stepping.names and not stepping.names & HOST_READS
    assert recording.names & HOST_READS


@pytest.mark.parametrize("dense", [True, False])
def test_the_elbo_stays_on_the_models_device(dense):
    """The meta device holds no values, and refuses to mix with tensors left on the CPU."""
    model, data = parts("meta")
    if dense:
        model.transition.mechanisms = DenseTransition(3, 5, 4).to("meta")
    else:
        model.transition.mechanisms.restart()
        model.transition.mask.release()
    loss, _ = algorithm.negative_elbo(model, data.sample(12), Config())
    loss.backward()
    assert loss.is_meta and model.emission.decoder.out.weight.grad.is_meta
