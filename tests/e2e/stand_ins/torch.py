"""What scripts/check-hardware uses of PyTorch, on the stand-in driver."""
import os
import types

from cuda_caller import Cuda, Refused

uint8 = "uint8"
version = types.SimpleNamespace(cuda=os.environ.get("STAND_IN_TORCH_CUDA", "13.0"))
if "GPULOT_JOB_ID" in os.environ:
    driver = Cuda()
    cuda = types.SimpleNamespace(
        mem_get_info=driver.info, synchronize=lambda: None, empty_cache=lambda: None)
    settings = os.environ["PYTORCH_CUDA_ALLOC_CONF"]
    allocate, free = driver.ways()[
        "async" if "Async" in settings else "mapped" if "True" in settings else "plain_v2"]
    if os.environ.get("STAND_IN_TORCH_ESCAPES", "?") in settings:
        allocate, free = abs, abs


class ones:
    made = None

    def __init__(self, size, dtype, device):
        try:
            self.made = allocate(size >> 20)
        except Refused:
            raise RuntimeError("CUDA out of memory") from None

    def __del__(self):
        if self.made:
            free(self.made)
