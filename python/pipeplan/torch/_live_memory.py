"""Measures the memory of the tensors that operators allocate."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode

from pipeplan.torch._calls import tensors_in


def get_storages(tensors: Iterable[Tensor]) -> set[UntypedStorage]:
    """Views share one. Sparse tensors have none."""
    return {tensor.untyped_storage() for tensor in tensors if not tensor.is_sparse}


class LiveMemory(TorchDispatchMode):
    """Follows each storage allocated in this context until it is freed. A kernel's own workspace is not counted."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._sizes: weakref.WeakKeyDictionary[UntypedStorage, int] = weakref.WeakKeyDictionary()
        self.peak_bytes = 0

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if allocated := get_storages(tensors_in(result)) - get_storages(tensors_in((args, kwargs))):
            self._sizes.update({storage: storage.nbytes() for storage in allocated})
            self.peak_bytes = max(self.peak_bytes, sum(self._sizes.values()))
        return result
