"""Runs `kubectl get --watch` on one kind, and passes each event on."""

import json
import subprocess
import threading
from collections.abc import Callable

from objects import Object

# The API server ends the watches of a custom resource when its definition changes, as it does in an upgrade. These
# start again from a new list. Other watches never do, since a brief fault in the gap would go unseen.
CUSTOM_KINDS = ["NodeGrant", "DedicatedNodePool"]
RETRY_SECONDS = 0.2


class Watch:
    def __init__(self, kind: str, environment: dict[str, str], deliver: Callable[[Object], None]) -> None:
        self.kind = kind
        self._environment = environment
        self._deliver = deliver
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._process = self._spawn()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def has_ended(self) -> bool:
        return not self._reader.is_alive()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            self._process.terminate()
        self._reader.join()
        self._process.wait()

    def _spawn(self) -> subprocess.Popen[str]:
        command = ["kubectl", "get", self.kind, "--all-namespaces", "--watch", "--output-watch-events", "--output=json"]
        return subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE, text=True)

    def _read(self) -> None:
        while True:
            for line in self._process.stdout or []:
                event = json.loads(line)
                # The end of the watch follows an error.
                if event["type"] != "ERROR":
                    self._deliver(event)
            self._process.wait()
            self._closed.wait(RETRY_SECONDS)
            with self._lock:
                if self._closed.is_set() or self.kind not in CUSTOM_KINDS:
                    return
                self._process = self._spawn()
