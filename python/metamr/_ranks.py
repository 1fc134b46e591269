"""The ranks of a fit, for what they must settle before the library is called."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from . import _core

T = TypeVar("T")


def _check(comm: Any) -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise TypeError(f"comm must be None or an mpi4py intracommunicator, not {comm!r}")
    vendor, version = mpi.get_vendor()
    # Our calls reach either a second library, which nobody has started, or mpi4py's, whose handles may be unlike ours.
    if (vendor == "Open MPI") != _core.built_for_open_mpi or mpi.Is_initialized() != _core.mpi_has_started():
        raise RuntimeError(
            f"mpi4py uses {vendor} {'.'.join(map(str, version))}, but metamr was built with another MPI: "
            f"{_core.mpi_files}. Build mpi4py with that one's compiler: "
            "MPICC=... pip install --force-reinstall --no-cache-dir --no-binary mpi4py mpi4py"
        )
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise RuntimeError("comm needs MPI to be running, but it has not started or has ended")
    if mpi.COMM_WORLD.size == 1:
        started = max(int(os.environ.get(name) or 0) for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"))
        if started > 1:
            raise RuntimeError(f"{started} processes were started, but each sees only itself: use {vendor}'s mpiexec")


class Ranks:
    """Those of an mpi4py communicator, or this process alone. Its methods are collective."""

    def __init__(self, comm: Any) -> None:
        if comm is not None:
            _check(comm)
        self._comm = comm
        self.handle: int | None = None if comm is None else comm.py2f()

    def gather(self, value: T) -> list[T]:
        """Each rank's value, in rank order."""
        return [value] if self._comm is None else list(self._comm.allgather(value))

    @contextmanager
    def together(self) -> Iterator[None]:
        """Makes an exception on one rank an exception on all. The block must make no collective call."""
        try:
            yield
        except BaseException as error:
            self.gather(str(error) or type(error).__name__)
            raise
        for rank, failure in enumerate(self.gather(None)):
            if failure is not None:
                raise ValueError(f"rank {rank}: {failure}")
