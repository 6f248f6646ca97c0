"""What a CPU can check of running on a GPU. The rest is in benchmarks/gpu.py."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mechsparse.model import Architecture, SequenceVAE
from mechsparse.training import Config, Trainer, Windows, stages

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
    data = Windows.of(torch.randn(120, 5).to(device), torch.randn(120, 2).to(device), [3] * 40, 1)
    return SequenceVAE(5, 3, 2, True, SIZES).to(device), data


def test_a_step_reads_no_value_back_but_a_record_does():
    model, data = parts("cpu")
    trainer = Trainer(model, data, 4, Config(SIZES, basis_search=False, dense_until=0))
    trainer.bound = trainer.release_masks(4, trainer.schedule.descents[0])
    with Operations() as stepping:
        for _ in range(22):  # long enough for SOAP to refresh its bases
            terms = trainer.step(0.1)
    with Operations() as recording:
        trainer.record(terms)
    assert "linalg_qr" in stepping.names and not stepping.names & HOST_READS
    assert recording.names & HOST_READS


@pytest.mark.parametrize("dense", [True, False])
def test_the_elbo_stays_on_the_models_device(dense):
    """The meta device holds no values, and refuses to mix with tensors left on the CPU."""
    model, data = parts("meta")
    if dense:
        model.use_dense_transition()
    else:
        model.mechanisms.restart()
        model.mask.release()
    bound = model.elbo(*data.sample(12)).total.sum()
    bound.backward()
    assert bound.is_meta and model.decoder.out.weight.grad.is_meta
    assert all(part.is_meta for part in stages.transitions(model, data.sample(12)))
