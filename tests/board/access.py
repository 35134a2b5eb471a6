"""The board under an account's own credentials, and as a site deploys it."""

import contextlib
import http.client
import http.server
import json
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import expect

from cluster import board, kubectl

PREFIX = "/tools/condo"


@contextlib.contextmanager
def credentials(namespace, account):
    config = json.loads(kubectl("config view --raw --flatten --minify -o json"))
    config["users"][0]["user"] = {"token": kubectl(f"create token {account} -n {namespace}").strip()}
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(config, file)
        file.flush()
        yield file.name


def a_researchers_board_follows_the_viewer_role_as_it_comes_and_goes(page):
    kubectl("create serviceaccount ada -n vision")
    kubectl("create rolebinding ada -n vision --clusterrole=edit --serviceaccount=vision:ada")
    viewers = kubectl("get clusterrolebinding condo-viewer -o json")
    kubectl("delete clusterrolebinding condo-viewer")
    with credentials("vision", "ada") as config:
        refused = subprocess.run(["kubectl-condo", "board", "--kubeconfig", config], capture_output=True, text=True, check=False)
        assert refused.returncode and "with -n" in refused.stderr and "forbidden" not in refused.stderr.lower(), refused.stderr
        with board(f"--kubeconfig {config} -n vision") as address:
            page.goto(address + "pool?id=vision.gpus")
            expect(page.locator("#groups")).to_contain_text("chemistry guest")
            expect(page.locator("#staleness")).to_be_empty()
            assert page.request.get(address + "lending.csv").status == 403
            page.goto(address)
            expect(page.locator("main")).to_contain_text("viewer.enabled")
            kubectl("create clusterrolebinding ada --clusterrole=condo-viewer --serviceaccount=vision:ada")
            expect(page.locator("#models")).to_contain_text("A100")
            kubectl("delete clusterrolebinding ada")
            expect(page.locator("main")).to_contain_text("viewer.enabled")
    kubectl("create -f -", viewers)
    expect(page.get_by_role("alert")).to_contain_text("The board does not answer")


@contextlib.contextmanager
def proxy(port):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(PREFIX + "/"):
                return self.send_error(404)
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                connection.request("GET", self.path.removeprefix(PREFIX), headers={"Host": "portal.example.org"})
                answer = connection.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(answer.read())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        server.shutdown()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def the_deployed_board_works_behind_a_path_prefix_and_names_no_pod(page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.argv[1]).with_name("condo-operator"), "--namespace=condo-system", "board", f"--address=127.0.0.1:{port}"]
    with credentials("condo-system", "condo-board") as config, subprocess.Popen(command, env={"KUBECONFIG": config}) as process, proxy(port) as address:
        try:
            while not is_listening(port):
                assert process.poll() is None, "the board has ended"
                page.wait_for_timeout(50)
            page.goto(address)
            page.get_by_role("button", name="Find").click()
            expect(page.locator("#models")).to_contain_text("A100")
            for name in ["Queue", "Lending", "Pools", "vision.gpus"]:
                page.get_by_role("link", name=name, exact=True).click()
                expect(page.get_by_role("heading", level=1)).to_contain_text(name)
                assert page.url.startswith(address)
            expect(page.locator("#waiting")).to_contain_text("A pod in vision")
            expect(page.locator("main")).not_to_contain_text("too-large")
            expect(page.locator("#staleness")).to_be_empty()
            expect(page.locator("header > div")).to_have_css("display", "flex")
            page.goto("about:blank")
        finally:
            process.terminate()
