"""A stand-in for the `cupy` module, on top of NumPy and the emulated kernels."""

from collections import Counter
from functools import partial
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.emulator import memory, operations, pinned, rules, streams
from tests.emulator.array import DeviceArray
from tests.emulator.launch import RawModule

_CARD = {"name": b"Emulated GPU", "major": 0, "minor": 0, "totalGlobalMem": 2**33}


class StandIn:
    """Any name that NumPy has works, unless CuPy is installed and lacks it.

    ``launches`` counts kernels, and array operations that are not views. ``copies`` counts queued
    transfers, and ``synchronisations`` the times that the host would wait for the device.
    ``kernels`` counts raw kernels by name, and ``names`` holds the names that were let through.
    Matrix products raise ``cublas_error`` while that is set.
    """

    ndarray = DeviceArray

    def __init__(self, seed=0, devices=1):
        rules.real_cupy()  # Imported now, before a test puts this in its place in `sys.modules`.
        self.launches = self.copies = self.synchronisations = 0
        self.kernels, self.names, self.cublas_error = Counter(), set(), None
        self.rng, self.device_count = np.random.default_rng(seed), devices
        self.context = streams.Context(self)
        self.heap, self.pinned = memory.Heap(self), pinned.Pinned(self)
        self.apply = partial(operations.apply, self)
        self.RawModule = partial(RawModule, self)
        self.cuda = SimpleNamespace(
            Device=partial(streams.Device, self),
            Event=partial(streams.Event, self),
            Stream=partial(streams.Stream, self),
            alloc_pinned_memory=self.pinned.allocate,
            get_current_stream=self.context.stream,
            get_elapsed_time=lambda start, end: 1000 * (end.time - start.time),
            runtime=SimpleNamespace(
                getDevice=lambda: self.device_id,
                getDeviceCount=lambda: devices,
                getDeviceProperties=lambda _: _CARD,
                memoryTypeHost=pinned.HOST,
                pointerGetAttributes=self.pinned.attributes,
            ),
        )

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self._resolve(name)

    def _resolve(self, path):
        member = rules.lookup(np, path)
        self.admit(path)
        if isinstance(member, ModuleType):
            return _Submodule(self._resolve, path)
        if callable(member) and not isinstance(member, type):
            return partial(self.apply, path, member)
        return member

    @property
    def device_id(self):
        return self.context.devices[-1]

    @property
    def stream(self):
        return self.context.stream()

    def admit(self, path):
        if path not in self.names and rules.real_cupy() is not None:
            rules.lookup(rules.real_cupy(), path)
        self.names.add(path)

    def execute(self, name, action, arrays):
        """Run a kernel, whose arrays must all be on the current device."""
        if any(array._lease.device_id != self.device_id for array in arrays):
            raise ValueError(f"{name} was given an array that is not on the current device")
        return self.stream.execute(action)

    def get_default_memory_pool(self):
        """Allocations are freed at once, so this pool is always empty."""
        self.admit("get_default_memory_pool")
        return SimpleNamespace(free_all_blocks=lambda: None)

    def empty(self, shape, dtype=float):
        self.admit("empty")
        return DeviceArray(self, *self.heap.allocate(shape, dtype))

    def empty_like(self, prototype, dtype=None):
        return self.empty(operations.operand(prototype).shape, dtype or prototype.dtype)

    def full(self, shape, fill_value, dtype=None):
        self.admit("full")
        result = self.empty(shape, dtype or np.asarray(operations.operand(fill_value)).dtype)
        result[...] = fill_value
        return result

    def zeros(self, shape, dtype=float):
        self.admit("zeros")
        return self.full(shape, 0, dtype)

    def asarray(self, a, dtype=None, order=None, *, blocking=False):
        self.admit("asarray")
        if isinstance(a, DeviceArray):
            return self.apply("asarray", np.asarray, a, dtype, order)
        return self.array(a, dtype, blocking=blocking)

    def array(self, obj, dtype=None, *, blocking=False):
        self.admit("array")
        source = obj if isinstance(obj, DeviceArray) else np.array(obj, dtype)
        result = self.empty(source.shape, dtype or source.dtype)
        if source is obj:
            result[...] = source
        else:
            self.stream.postpone(partial(np.copyto, result._host, source))
        if blocking:
            self.stream.synchronize()
        return result

    def from_dlpack(self, x):
        self.admit("from_dlpack")
        with self.cuda.Device(x.__dlpack_device__()[1]):
            return x.__dlpack__(stream=self.stream)

    def asnumpy(self, a):
        self.admit("asnumpy")
        return a.get() if isinstance(a, DeviceArray) else np.asarray(a)


class _Submodule:
    def __init__(self, resolve, path):
        self._resolve, self._path = resolve, path

    def __getattr__(self, name):
        return self._resolve(f"{self._path}.{name}")
