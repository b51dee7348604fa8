"""A forked child must not close a runtime that it inherited: that joins threads which it lacks."""

import ctypes
import os
from typing import Any
from weakref import WeakSet

_OWNERS: WeakSet[Any] = WeakSet()


def never_close_in_a_child(owner_of_threads: Any) -> None:
    _OWNERS.add(owner_of_threads)


def _leak_all() -> None:
    # A reference that nobody holds outlasts even the interpreter's shutdown.
    for owner in _OWNERS:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


os.register_at_fork(after_in_child=_leak_all)
