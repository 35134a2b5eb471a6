"""Steady requests that must all succeed, whatever is done to the operator meanwhile."""

import threading
from datetime import UTC, datetime

import kube
import pods
import release

PAUSE = 0.04
# Each probe runs this many times before the disturbance, and again after it.
MARGIN = 25


def create_owner():
    pods.assert_steered(pods.dry_run("lab", pods.pod("owner")))


def create_guarded():
    pods.assert_spot(pods.dry_run("guest", pods.guarded_pod()))


class Traffic:
    def __init__(self):
        address = release.service_address()

        # The API server keeps its connections open, which would hide a certificate that it does not trust.
        def connect_afresh():
            for bundle in release.ca_bundles():
                assert bundle, "a webhook entry has no caBundle"
                release.handshake(address, bundle)

        self._counts = {create_owner: 0, create_guarded: 0, connect_afresh: 0}
        self._failures = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=[probe], daemon=True) for probe in self._counts]

    def _repeat(self, probe):
        while not self._stop.wait(PAUSE):
            try:
                probe()
            except Exception as error:
                self._failures.append(f"{datetime.now(UTC):%T.%f} {probe.__name__}: {error!r}")
            self._counts[probe] += 1

    def _await_margin(self):
        before = dict(self._counts)
        kube.wait_for(
            f"{MARGIN} more requests of each kind",
            lambda: self._failures or all(self._counts[probe] >= count + MARGIN for probe, count in before.items()),
        )

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self._await_margin()
        return self

    def __exit__(self, *_):
        try:
            self._await_margin()
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join()
        assert not self._failures, "\n".join([f"{self}, first:", *self._failures[:10]])

    def __str__(self):
        return f"{len(self._failures)} of {sum(self._counts.values())} requests failed"
