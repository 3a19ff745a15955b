"""`cupy.ndarray`: NumPy does the arithmetic, and this refuses and counts."""

import operator
from functools import partial
from types import SimpleNamespace

import numpy as np

_DESCRIPTIONS = {"shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"}
_CUDA, _CPU = (2, 0), (1, 0)


class DeviceArray:
    __hash__ = None

    def __init__(self, cupy, host):
        self._cupy, self._host = cupy, host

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
        return DeviceArray(self._cupy, getattr(self._host, name))

    @property
    def device(self):
        return SimpleNamespace(id=0)

    @property
    def data(self):
        address = self._host.ctypes.data
        return SimpleNamespace(
            ptr=address,
            copy_from_host_async=partial(self._cupy.copy_async, address, to_host=False),
            copy_to_host_async=partial(self._cupy.copy_async, address, to_host=True),
        )

    @property
    def __cuda_array_interface__(self):
        return self._host.__array_interface__

    def __dlpack_device__(self):
        return _CUDA

    def __dlpack__(self, *, dl_device=None, copy=None, stream=None, max_version=None):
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
        self._cupy.wait()
        return self._host.copy()

    def __getitem__(self, key):
        key = self._key(key)
        result = self._host[key]
        if not isinstance(result, np.ndarray) and not any(part is ... for part in key):
            result = self._host[(*key, ...)]
        return DeviceArray(self._cupy, np.asarray(result))

    def __setitem__(self, key, value):
        self._cupy.launches += 1
        self._host[self._key(key)] = self._cupy.operand(value, sequences=False)

    def _key(self, key):
        parts = []
        for part in key if isinstance(key, tuple) else (key,):
            if isinstance(part, DeviceArray | np.ndarray | list):
                part = part._host if isinstance(part, DeviceArray) else np.asarray(part)
                self._cupy.launches += 1
                if part.dtype == bool:
                    self._cupy.wait()
            parts.append(part)
        return tuple(parts)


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
