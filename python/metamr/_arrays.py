"""Arrays of other libraries: where they live, and how they reach the compiled part and come back."""

import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core

Floats = NDArray[np.float64]

_DLPACK_GPU = (2, 13)  # CUDA's device memory, and its managed memory
_of_this_thread = threading.local()


def _is_of(library: str, type_name: str, array: object) -> bool:
    return library in sys.modules and isinstance(array, getattr(sys.modules[library], type_name, ()))


def _is_torch(array: object) -> bool:
    return _is_of("torch", "Tensor", array)


def _is_cupy(array: object) -> bool:
    return _is_of("cupy", "ndarray", array)


def namespace(array: Any) -> Any:
    """The module that makes arrays like this one. NumPy stands in for all that name none."""
    if _is_torch(array):
        return sys.modules["torch"]
    if _is_cupy(array):
        return sys.modules["cupy"]
    is_foreign = not isinstance(array, np.ndarray) and hasattr(array, "__array_namespace__")
    return array.__array_namespace__() if is_foreign and hasattr(array, "__dlpack__") else np


def _needs_dlpack(array: Any) -> bool:
    return hasattr(array, "__dlpack__") and (not hasattr(array, "__array__") or namespace(array) is not np)


def gpu_of(array: Any) -> int | None:
    """The number of the GPU that holds the array."""
    if not _needs_dlpack(array):
        return None
    kind, number = array.__dlpack_device__()
    return int(number) if kind in _DLPACK_GPU else None


def to_host(array: Any) -> Any:
    """Something that NumPy can read. It shares the memory of an array that is on the host."""
    if _is_torch(array):
        array = array.detach().cpu()
        return (array.float() if array.dtype == sys.modules["torch"].bfloat16 else array).numpy()
    if _is_cupy(array):
        return array.get()
    if not _needs_dlpack(array):
        return array
    return np.from_dlpack(array) if gpu_of(array) is None else np.from_dlpack(array, device="cpu")


def like(source: Any, result: NDArray[Any]) -> Any:
    """The result in the source's library and on its device. Labels that are not numbers stay with NumPy."""
    library = namespace(source)
    if library is np or result.dtype.kind not in "biuf":
        return result
    if _is_cupy(source):
        with source.device:
            return library.asarray(result)
    return library.asarray(result, device=source.device)


def _is_row_major(shape: tuple[int, ...], strides: tuple[int, ...], element: int) -> bool:
    """Whether rows can be read in place. There may be gaps between them."""
    if len(shape) != 2:
        return strides == (element,)
    return (shape[1] == 1 or strides[1] == element) and strides[0] >= shape[1] * element and strides[0] % element == 0


def host_rows(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if the library can read it in place, and otherwise a copy."""
    if array.flags.aligned and _is_row_major(array.shape, array.strides, array.itemsize):
        return array
    return np.array(array, order="C")


def gpu_rows(array: Any, dtype: str | None = None) -> Any:
    """The same for a GPU's array, as `dtype`. Without one, all but float64 becomes float32."""
    library = namespace(array)
    if library is np:
        return array
    wanted = getattr(library, dtype or ("float64" if array.dtype == library.float64 else "float32"))
    if _is_torch(array):
        array = array.detach().to(wanted)
        return array if _is_row_major(array.shape, array.stride(), 1) else array.contiguous()
    if _is_cupy(array):
        with array.device:
            array = array.astype(wanted, copy=False)
            in_place = _is_row_major(array.shape, array.strides, array.itemsize)
            return array if in_place else library.ascontiguousarray(array)
    return library.astype(array, wanted, copy=False)


def gpu_vector(array: Any) -> Any:
    """PyTorch's or CuPy's vector as its library's searches want it."""
    return array.detach().contiguous() if _is_torch(array) else array


def on_device_of(array: Any) -> AbstractContextManager[object]:
    """Makes a GPU's array's device the current one of its library."""
    scope: AbstractContextManager[object] = array.device if _is_cupy(array) else nullcontext()
    return sys.modules["torch"].cuda.device(array.device) if _is_torch(array) else scope


def capsule_of(array: Any, leaf: _core.Level) -> object:
    """A GPU's array by DLPack, once its producer's current stream has finished with it."""
    with on_device_of(array):
        capsule = array.__dlpack__(stream=leaf.stream())
    leaf.fence()
    return capsule


def export(array: Any, leaf: _core.Level) -> _core.Array:
    return _core.Array(capsule_of(array, leaf))


def is_writable_on_gpu(array: Any) -> bool:
    """Whether it is on a GPU, and of a library whose arrays the compiled part may fill."""
    return bool(_is_cupy(array) or (_is_torch(array) and array.is_cuda))


def empty_labels(source: Any, count: int) -> Any:
    """Room for labels beside such an array."""
    if _is_torch(source):
        return source.new_empty(count, dtype=sys.modules["torch"].int32)
    with source.device:
        return namespace(source).empty(count, np.int32)


def leaf_on(device: str, has_ranks: bool) -> _core.Level:
    """This thread's level for "auto", "cpu", "cuda" or "cuda:N". It is kept, with its stream and handles.

    Ranks change a leaf's share of the cores and its GPU, so they have leaves of their own.
    """
    leaves: dict[tuple[str, bool], _core.Level] = vars(_of_this_thread).setdefault("leaves", {})
    if (device, has_ranks) not in leaves:
        kind, _, number = device.partition(":")
        leaves[device, has_ranks] = _core.gpu(int(number)) if number else _core.leaf(_core.Device[kind])
    return leaves[device, has_ranks]
