"""A Dask cluster as joblib's back end."""

import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import joblib

from riskbound.options import option
from riskbound.parallel.cells import LIBRARIES

_SECONDS_TO_CONNECT = 3
_SECONDS_FOR_A_WORKER = 20

# The futures of each client's last parcel and of its waiting tasks, held from stage to stage.
_last_sent: WeakKeyDictionary[Any, tuple[Any, list[Any]]] = WeakKeyDictionary()


class Parcel:
    """Data for many tasks. Dask does not look inside, and sends it as one piece."""

    def __init__(self, contents: tuple[Any, ...]) -> None:
        self.contents = contents

    @cached_property
    def digest(self) -> str:
        """Hash the contents, to name them on a cluster and in stored cells."""
        return str(joblib.hash(self.contents))


def active_client() -> Any:
    """Give the Dask client of joblib's active back end, or None if that is another."""
    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


def sent_once(parcel: Parcel, n_jobs: int | None) -> Any:
    """Return the parcel or, under Dask, a handle to it that each worker resolves once."""
    client = active_client()
    if client is None or joblib.effective_n_jobs(n_jobs) == 1:
        return parcel
    return sent_to(client, parcel)


def sent_to(client: Any, parcel: Parcel) -> Any:
    """Send a parcel to a cluster, unless it was the last one sent, and return a handle to it."""
    key = f"parcel-{parcel.digest}"
    if client not in _last_sent or _last_sent[client][0].key != key:
        # As a task, unlike scattered data, the scheduler can send it again if its holders die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _last_sent[client] = client.submit(partial(Parcel, parcel.contents), key=key), []
    handle, waiting = _last_sent[client]
    # Dask's memory manager keeps only as many copies as there are tasks waiting for them. These
    # ask for a resource that no worker has, so they wait until the client lets go of them.
    waiting += [
        client.submit(id, handle, resources={"riskbound-keep-copy": 1}, pure=False)
        for _ in range(len(client.nthreads()) - len(waiting))
    ]
    return handle


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send the parallel work in this block to the Dask scheduler at `address`."""
    advice = "run the command again to resume"
    with connected(address, advice) as client, joblib.parallel_config("dask", client=client):
        # Told of one thread, joblib would do the work on this machine instead.
        backend = joblib.parallel.get_active_backend()[0]
        backend.effective_n_jobs = lambda n_jobs: max(2, sum(client.nthreads().values()))
        yield


@contextmanager
def connected(address: str, advice: str = "try again") -> Iterator[Any]:
    """Give a client of the Dask scheduler at `address`, whose workers have the same code.

    If the cluster fails within the block, the error ends with the `advice`.
    """
    if find_spec("distributed") is None:
        raise ValueError(
            f"{option('scheduler')} needs Dask. Install the extra: pip install '.[dask]'."
        )
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise ValueError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from None
        _require_same_code(client)
        try:
            yield client
        except CancelledError:
            raise ValueError(f"Lost the scheduler at {address}. {advice.capitalize()}.") from None
        except KilledWorker:
            raise ValueError(
                "One task killed several workers, most likely for lack of memory. Give them more, "
                f"and {advice}."
            ) from None
        finally:
            _last_sent.pop(client, None)


def _require_same_code(client: Any) -> None:
    """Refuse a cluster in which some worker's riskbound or libraries differ from those here."""

    # Nested, so that it is sent by value and runs where riskbound is missing.
    def digest() -> str | None:
        """Hash this machine's code, or return None if it lacks riskbound."""
        try:
            from riskbound.parallel.cells import code_digest
        except ImportError:
            return None
        return code_digest()

    for worker, theirs in client.run(digest).items():
        if theirs != digest():
            raise ValueError(
                f"The worker {worker} has {'other' if theirs else 'no'} riskbound code. Every "
                f"machine needs the same riskbound and the same versions of {', '.join(LIBRARIES)}."
            )
