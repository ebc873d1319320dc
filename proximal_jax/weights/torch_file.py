"""Reading a `torch.save` file without PyTorch, and without running anything that it names."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

_STORAGE_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
}


def _rebuild_tensor(
    storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any
) -> np.ndarray:
    # This constructor refuses a view that reaches outside its buffer.
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [size * s for s in strides])


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._root = archive, archive.namelist()[0].partition("/")[0]
        super().__init__(archive.open(f"{self._root}/data.pkl"))

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return _rebuild_tensor
        if module == "torch" and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, and only tensors are loaded")

    def persistent_load(self, pid: Any) -> np.ndarray:
        _, dtype, key, *_ = pid
        if dtype not in _STORAGE_TYPES.values():
            raise pickle.UnpicklingError(f"it holds a storage of {dtype!r}")
        return np.frombuffer(self._archive.read(f"{self._root}/data/{key}"), dtype)


def read_torch_file(path: Path) -> Any:
    """The saved object, with NumPy arrays in place of its tensors."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _TensorUnpickler(archive).load()
    except (zipfile.BadZipFile, pickle.UnpicklingError, LookupError, EOFError, TypeError) as error:
        raise ValueError(f"Cannot read {path} as a PyTorch checkpoint: {error}.") from error
