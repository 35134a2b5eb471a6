"""Stands in for the cluster's DNS: answers for the pods of headless Services, from their EndpointSlices."""

import socket
import struct
import threading
from contextlib import contextmanager

import kube

# The kubelets' clusterDNS, which is the control plane's end of the rig's own network.
ADDRESS = "10.200.0.1"
SUFFIX = ["svc", "cluster", "local"]
TYPE_A = 1


def _look_up(labels):
    if labels[3:] != SUFFIX:
        return None
    host, service, namespace = labels[:3]
    path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?labelSelector=kubernetes.io/service-name={service}"
    endpoints = [endpoint for piece in kube.items(path) for endpoint in piece.get("endpoints") or []]
    return next((one["addresses"][0] for one in endpoints if one.get("hostname") == host and one["conditions"]["ready"]), None)


def _answer(query):
    labels, end = [], 12
    while query[end]:
        labels.append(query[end + 1 : end + 1 + query[end]].decode())
        end += query[end] + 1
    address = _look_up(labels)
    has_record = address and struct.unpack_from("!H", query, end + 1) == (TYPE_A,)
    record = struct.pack("!HHHIH", 0xC00C, TYPE_A, 1, 0, 4) + socket.inet_aton(address) if has_record else b""
    header = struct.pack("!HHHHH", 0x8580 if address else 0x8583, 1, bool(record), 0, 0)
    return query[:2] + header + query[12 : end + 5] + record


@contextmanager
def serving():
    done = threading.Event()

    def serve(server):
        while not done.is_set():
            try:
                query, client = server.recvfrom(512)
            except TimeoutError:
                continue
            server.sendto(_answer(query), client)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind((ADDRESS, 53))
        server.settimeout(0.2)
        thread = threading.Thread(target=serve, args=[server])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
