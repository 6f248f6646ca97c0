"""A pretended second device on the CPU, which like a GPU refuses to mix with the first."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

OTHER = torch.device("cpu", 1)
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
INDEXING = {"__getitem__", "__setitem__"}  # a GPU takes indices from the host


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "there", False)


class OtherDevice(TorchFunctionMode):
    """Mark the storage of every tensor that is made on `OTHER`, or from one that is there."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        leaves = tree_leaves((args[:1] + args[2:] if name in INDEXING else args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        devices = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        there = any(map(is_there, tensors))
        if func == Tensor.device.__get__:
            return OTHER if there else func(*args)
        if name in ("numpy", "__array__") and there:
            raise TypeError("NumPy was given a tensor of the other device")
        if name in ("to", "cpu"):
            result = func(*args, **kwargs)
            if devices or name == "cpu":
                there = OTHER in devices
            else:
                there = is_there(tensors[-1])
            result = result if there == is_there(args[0]) else result.clone()
        else:
            if name not in MAY_MIX and there and any(t.ndim and not is_there(t) for t in tensors):
                raise RuntimeError(f"{name} was given tensors of two devices")
            if name in INDEXING and not there:
                if any(is_there(i) for i in tree_leaves(args[1]) if isinstance(i, Tensor)):
                    raise RuntimeError("a host tensor was indexed from the other device")
            result = func(*args, **kwargs)
            there = is_there(args[0]) if name == "copy_" else OTHER in devices if devices else there
        for leaf in tree_leaves(result):
            if there and isinstance(leaf, Tensor):
                leaf.untyped_storage().there = True
        return result
