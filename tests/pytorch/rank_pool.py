"""Processes that run the functions of runtime.py as ranks. Only they import PyTorch, once for all tests."""

import importlib
import itertools
import multiprocessing
from dataclasses import dataclass

RESPONSE_TIMEOUT_SECONDS = 300


@dataclass
class Outcome:
    """The result of one call on every rank."""

    values: list  # From the ranks that returned.
    exceptions: list[str]  # From the ranks that raised.

    def get_max_error(self):
        """The largest of the ranks' differences from an unpipelined run."""
        assert not self.exceptions
        return max(self.values)


def serve_requests(rank, connection):
    runtime = importlib.import_module("runtime")
    current_store_path = None
    while True:
        store_path, rank_count, function_name, args, kwargs = connection.recv()
        try:
            if store_path != current_store_path:
                runtime.join_process_group(store_path, rank, rank_count)
                current_store_path = store_path
            connection.send((getattr(runtime, function_name)(*args, **kwargs), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}"))


class RankPool:
    def __init__(self, process_count, store_directory):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["runtime", "torch._dynamo"])
        self._store_paths = (store_directory / f"{index}.store" for index in itertools.count())
        self._store_path = self._rank_count = None
        self._connections, self._processes = [], []
        for rank in range(process_count):
            parent_end, child_end = context.Pipe()
            self._connections.append(parent_end)
            self._processes.append(context.Process(target=serve_requests, args=(rank, child_end), daemon=True))
            self._processes[-1].start()
            child_end.close()

    def call(self, rank_count, function_name, *args, **kwargs):
        """Calls the function on the first `rank_count` processes, which form the default process group."""
        if rank_count != self._rank_count:
            self._store_path, self._rank_count = next(self._store_paths), rank_count
        connections = self._connections[:rank_count]
        for connection in connections:
            connection.send((self._store_path, rank_count, function_name, args, kwargs))
        outcome = Outcome([], [])
        for rank, connection in enumerate(connections):
            if not connection.poll(RESPONSE_TIMEOUT_SECONDS):
                self.close()
                raise TimeoutError(f"rank {rank} does not return from {function_name}{args}")
            value, exception = connection.recv()
            if exception:
                outcome.exceptions.append(exception)
            else:
                outcome.values.append(value)
        if outcome.exceptions:
            self.reset_process_group()
        return outcome

    def run_schedule(self, path, **options):
        """Calls `runtime.run_schedule` with one rank for each row of the CSV."""
        return self.call(len(path.read_text().splitlines()), "run_schedule", path, **options)

    def reset_process_group(self):
        """Makes the next call form a new group, so that it cannot receive a message of an earlier call."""
        self._rank_count = None

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
