"""Writes with kubectl, and reads from watches that keep every state that an object has had."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from objects import Key, Object, key_of, revision
from sandbox import Sandbox
from watch import CUSTOM_KINDS, Watch

PATIENCE_SECONDS = 60
WATCHED = ["Node", "Pod", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", *CUSTOM_KINDS]


def wait_for(what: str, is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        assert time.monotonic() < deadline, f"waited {PATIENCE_SECONDS} s for {what}"
        time.sleep(0.05)


def documents(text: str) -> Iterator[Object]:
    """Given several objects, some kubectl commands print a List, and others print one after another."""
    while text := text.lstrip():
        document, length = json.JSONDecoder().raw_decode(text)
        yield from document.get("items", [document])
        text = text[length:]


class Cluster:
    def __init__(self, sandbox: Sandbox, cleanup: ExitStack) -> None:
        self._sandbox = sandbox
        self._events: dict[Key, list[Object]] = {}
        self._watches = [
            cleanup.enter_context(closing(Watch(kind, sandbox.environment, self._keep))) for kind in WATCHED
        ]

    def _keep(self, event: Object) -> None:
        self._events.setdefault(key_of(event["object"]), []).append(event)

    def ended_watches(self) -> list[str]:
        return [watch.kind for watch in self._watches if watch.has_ended()]

    def events(self, key: Key) -> list[Object]:
        return list(self._events.get(key, []))

    def latest(self, key: Key) -> Object:
        last: Object = self.events(key)[-1]["object"]
        return last

    def all(self, kind: str) -> list[Object]:
        """The objects of one kind that exist now."""
        lasts = [events[-1] for key, events in self._events.copy().items() if key.kind == kind and events]
        return [event["object"] for event in lasts if event["type"] != "DELETED"]

    def wait(self, key: Key, what: str, is_done: Callable[[Object], object]) -> None:
        try:
            wait_for(f"{key} to {what}", lambda: self.events(key) and is_done(self.latest(key)))
        except AssertionError as error:
            raise AssertionError(f"{error}; the last event was {json.dumps(self.events(key)[-1:])}") from None

    def kubectl(self, items: list[Object], *arguments: str) -> str:
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return self._sandbox.run("kubectl", *arguments, "--filename=-", text=text)

    def write(self, items: list[Object], *arguments: str) -> None:
        """Returns once the watches show the writes, so that no later wait is met by an earlier state."""
        written = list(documents(self.kubectl(items, *arguments, "--output=json")))
        assert len(written) == len(items), f"kubectl {arguments[0]} wrote {len(written)} of {len(items)} objects"
        for item in written:
            if item["kind"] in WATCHED:
                self._catch_up(item)

    def _catch_up(self, item: Object) -> None:
        self.wait(key_of(item), "show in its watch", lambda seen: revision(seen) >= revision(item))

    def create(self, *items: Object) -> None:
        self.write(list(items), "create")

    def patch(self, items: list[Object], patch: Object) -> None:
        self.write(items, "patch", "--type=merge", f"--patch={json.dumps(patch)}")
