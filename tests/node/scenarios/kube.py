"""A small client for the API server. It never retries, so that every failed request shows."""

import http.client
import json
import os
import ssl
import subprocess
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

WORK = Path(os.environ["WORK"])

_config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
_cluster = _config["clusters"][0]["cluster"]
_token = _config["users"][0]["user"]["token"]
_tls = ssl.create_default_context(cafile=_cluster["certificate-authority"])


class ApiError(Exception):
    def __init__(self, request, status, message):
        super().__init__(f"{request}: {status} {message}")
        self.status = status


def request(method, path, body=None):
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {_token}", "Content-Type": content_type}
    connection = http.client.HTTPSConnection(urlsplit(_cluster["server"]).netloc, context=_tls, timeout=30)
    try:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = json.load(response)
    finally:
        connection.close()
    if response.status >= 400:
        raise ApiError(f"{method} {path}", response.status, answer.get("message"))
    return answer


def get(path):
    return request("GET", path)


def find(path):
    """The object, or None if there is none."""
    try:
        return get(path)
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def items(path):
    return get(path).get("items", [])


def create(path, body):
    return request("POST", path, body)


def patch(path, body):
    return request("PATCH", path, body)


def delete(path):
    return request("DELETE", path)


def pods_in(namespace):
    return f"/api/v1/namespaces/{namespace}/pods"


def node(name):
    return f"/api/v1/nodes/{name}"


def condition(resource, kind):
    return next((c for c in resource.get("status", {}).get("conditions", []) if c["type"] == kind), {})


def is_ready(resource):
    return condition(resource, "Ready").get("status") == "True" and "deletionTimestamp" not in resource["metadata"]


def uids(resources):
    return {resource["metadata"]["uid"] for resource in resources}


def epoch(rfc3339):
    return datetime.fromisoformat(rfc3339).timestamp()


def wait_for(what, probe, seconds=45):
    """The first true value that the probe returns."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


def run(*command):
    result = subprocess.run(command, check=False, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, f"{' '.join(command)}:\n{result.stdout}{result.stderr}"
    return result.stdout
