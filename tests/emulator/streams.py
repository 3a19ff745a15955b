"""Devices, streams and events.

Kernels run at once, but a copy runs as late as the order of the streams allows: when something that
follows it needs to. So work that fails to wait for a copy reads garbage. What the host can see of a
step happens only when the host waits for it.
"""

import threading
import time

_LOCK = threading.RLock()


class _Step:
    """Something that happens once, whoever gets to it first."""

    def __init__(self, action):
        self.action = action


def _run(steps):
    with _LOCK:
        for step in steps:
            action, step.action = step.action, None
            if action:
                action()


def _unfinished(steps):
    return [step for step in steps if step.action]


class Context(threading.local):
    """A host thread's current device and streams. Each has its own default streams."""

    def __init__(self, cupy):
        self.devices = [0]
        self.streams = [[Stream(cupy, device=number)] for number in range(cupy.device_count)]

    def stream(self, device_id=-1):
        return self.streams[self.devices[-1] if device_id == -1 else device_id][-1]


class Device:
    def __init__(self, cupy, device):
        self._context, self.id = cupy.context, device

    def __enter__(self):
        self._context.devices.append(self.id)
        return self

    def __exit__(self, *_):
        self._context.devices.pop()


class Stream:
    def __init__(self, cupy, non_blocking=False, *, device=None):
        self._cupy, self._is_default = cupy, device is not None
        self._device = cupy.device_id if device is None else device
        self._queued, self._arrivals = [], []

    def __enter__(self):
        if not self._is_default and self._device != self._cupy.device_id:
            raise RuntimeError("the stream's device is not the current one")
        self._cupy.context.streams[self._device].append(self)
        return self

    def __exit__(self, *_):
        self._cupy.context.streams[self._device].pop()

    def synchronize(self):
        self.snapshot().synchronize()

    def wait_event(self, event):
        with _LOCK:
            self._queued += event.queued
            self._arrivals += event.arrivals

    # The rest is the emulator's own.

    def snapshot(self):
        """An event after everything so far."""
        event = Event(self._cupy)
        with _LOCK:
            self._queued, self._arrivals = _unfinished(self._queued), _unfinished(self._arrivals)
            event.queued, event.arrivals = list(self._queued), list(self._arrivals)
        return event

    def execute(self, action):
        """Do something now, after the copies that come before it."""
        with _LOCK:
            self._cupy.launches += 1
            _run(self._queued)
            self._queued = []
        return action()

    def postpone(self, action):
        self._cupy.copies += 1
        with _LOCK:
            self._queued.append(_Step(action))

    def on_arrival(self, action):
        with _LOCK:
            self._arrivals.append(_Step(action))


class Event:
    def __init__(self, cupy, disable_timing=False):
        self._cupy = cupy
        self.queued, self.arrivals = [], []

    def record(self):
        now = self._cupy.stream.snapshot()
        self.queued, self.arrivals, self.time = now.queued, now.arrivals, time.perf_counter()

    def synchronize(self):
        self._cupy.synchronisations += 1
        _run(self.queued + self.arrivals)
