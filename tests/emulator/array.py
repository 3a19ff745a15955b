"""`cupy.ndarray`: NumPy does the arithmetic, and this refuses and counts."""

import ctypes
import operator
from functools import partial

import numpy as np

_DESCRIPTIONS = {"shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"}
_CUDA, _CPU = 2, (1, 0)


class DeviceArray:
    """``lease`` keeps the memory allocated, and is shared by views."""

    __hash__ = None

    def __init__(self, cupy, host, lease):
        self._cupy, self._host, self._lease = cupy, host, lease

    def __repr__(self):
        return f"<device array {self.shape} {self.dtype}>"

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name):
        if name in _DESCRIPTIONS:
            return getattr(self._host, name)
        if name.startswith("_"):
            raise AttributeError(name)
        self._cupy.admit(f"ndarray.{name}")
        member = getattr(np.ndarray, name)
        if callable(member):
            return partial(self._cupy.apply, f"ndarray.{name}", member, self)
        return self._view(getattr(self._host, name))

    def _view(self, host):
        return self if host is self._host else type(self)(self._cupy, host, self._lease)

    def view(self, dtype):
        self._cupy.admit("ndarray.view")
        return self._view(self._host.view(dtype))

    @property
    def device(self):
        return self._cupy.cuda.Device(self._lease.device_id)

    @property
    def data(self):
        return Pointer(self._cupy, self._host)

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__

    def __dlpack_device__(self):
        return _CUDA, self._lease.device_id

    def __dlpack__(self, *, dl_device=None, copy=None, stream=None, max_version=None):
        if stream is not None:
            stream.wait_event(self._cupy.stream.snapshot())
            return self
        if dl_device != _CPU or copy is False:
            raise BufferError("the array is on the device")
        return self.get().__dlpack__(max_version=max_version)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array does not convert to NumPy implicitly: use .get()")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method != "__call__":
            return NotImplemented
        return getattr(self._cupy, ufunc.__name__)(*inputs, **options)

    def __array_function__(self, function, types, args, kwargs):
        return getattr(self._cupy, function.__name__)(*args, **kwargs)

    def get(self):
        with self.device:
            self._cupy.stream.synchronize()
        return self._host.copy()

    def __getitem__(self, key):
        key = self._key(key)
        if any(isinstance(part, DeviceArray) for part in key):
            return self._cupy.apply("operator", _gather, self, *key)
        return self._view(self._host[key if any(part is ... for part in key) else (*key, ...)])

    def __setitem__(self, key, value):
        key = self._key(key)
        is_itself = isinstance(value, DeviceArray) and not any(
            isinstance(part, DeviceArray) for part in key
        )
        # As in CuPy, the assignment that ends ``a[key] += b`` does nothing.
        if not (is_itself and value.__cuda_array_interface__ == self[key].__cuda_array_interface__):
            self._cupy.apply("operator", _scatter, self, value, *key)

    def _key(self, key):
        parts = []
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, np.ndarray | list):
                part = self._cupy.array(part)
            if isinstance(part, DeviceArray) and part.dtype == bool:
                self._cupy.stream.synchronize()
            parts.append(part)
        return tuple(parts)


class Pointer:
    """An array's ``data``."""

    def __init__(self, cupy, host):
        self._cupy, self._host, self.ptr = cupy, host, host.ctypes.data

    def copy_from_host_async(self, mem, size):
        self._cupy.pinned.upload(self._host, mem, size)

    def copy_to_host_async(self, mem, size):
        self._cupy.pinned.download(self._host, mem, size)

    def copy_from_device_async(self, src, size):
        self._cupy.stream.postpone(lambda: ctypes.memmove(self.ptr, src.ptr, size))


def _gather(array, *key):
    return array[key]


def _scatter(array, value, *key):
    array[key] = value


def _fetching(convert):
    return lambda self, *args: convert(self.get(), *args)


def _arithmetic(function, reflected=False):
    def method(self, *others):
        operands = (*others, self) if reflected else (self, *others)
        return self._cupy.apply("operator", function, *operands)

    return method


for _name, _convert in {
    "__bool__": bool,
    "__int__": int,
    "__float__": float,
    "item": np.ndarray.item,
    "tolist": np.ndarray.tolist,
    "tobytes": np.ndarray.tobytes,
}.items():
    setattr(DeviceArray, _name, _fetching(_convert))

for _name in ("lt", "le", "eq", "ne", "ge", "gt", "neg", "pos", "abs", "invert"):
    setattr(DeviceArray, f"__{_name}__", _arithmetic(getattr(operator, _name)))

for _name in (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("lshift", "rshift", "and", "or", "xor"),
):
    _plain, _in_place = getattr(operator, f"__{_name}__"), getattr(operator, f"__i{_name}__")
    setattr(DeviceArray, f"__{_name}__", _arithmetic(_plain))
    setattr(DeviceArray, f"__r{_name}__", _arithmetic(_plain, reflected=True))
    setattr(DeviceArray, f"__i{_name}__", _arithmetic(_in_place))
DeviceArray.__divmod__ = _arithmetic(divmod)
