"""Jobs that are copied from the board run where it said."""

import json

from playwright.sync_api import expect

from cluster import create, grant, kubectl, namespace, node, pool, thing

DRA = "resource.k8s.io/v1"


def run_the_copy(page):
    """Creates the Job on the page, and returns its pod once that runs."""
    kubectl("delete jobs --all -n chemistry --cascade=foreground")
    job = kubectl("create -o name -f -", page.locator("#manifest").inner_text()).split()[-1]
    kubectl(f"wait {job} -n chemistry --for=jsonpath={{.status.ready}}=1 --timeout=90s")
    return json.loads(kubectl(f"get pods -n chemistry -l job-name={job.split('/')[1]} -o json"))["items"][0]["spec"]


def a_search_gives_a_job_for_that_model_and_count_even_once_it_is_taken(page):
    broken = node("broken", 8, "NVIDIA-H100-80GB") | {"spec": {"taints": [{"key": "maintenance", "effect": "NoSchedule"}]}}
    nodes = [node("h-1", 2, "NVIDIA-H100-80GB"), node("t-1", 8, "T4"), node("dra"), broken]
    create(namespace("optics"), *nodes, grant("optics", ["h-1", "t-1", "dra", "broken"], ["optics"]), pool("optics", "gpus", queue={"holdAfterSeconds": 0}))
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto("./")
    page.get_by_label("GPUs on one node").fill("2")
    page.get_by_label("Model").fill("h100 80gb")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#offers")).to_contain_text("optics.gpus")
    expect(page.locator("#offers tbody tr")).to_be_in_viewport()
    page.set_viewport_size({"width": 1200, "height": 800})
    spec = run_the_copy(page)
    assert (spec["nodeName"], spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"], spec["terminationGracePeriodSeconds"]) == ("h-1", "2", 120)
    assert "maintenance" not in json.dumps(spec["tolerations"])
    expect(page.locator("#start")).to_contain_text("would wait")
    expect(page.locator("#manifest")).to_contain_text("NVIDIA-H100-80GB")

    kubectl("delete jobs --all -n chemistry")
    page.get_by_role("link", name="Use optics.gpus").click()
    chosen = page.locator("#manifest").inner_text()
    run_the_copy(page)
    expect(page.locator("#start")).to_contain_text("would wait")
    assert page.locator("#manifest").inner_text() == chosen and "optics.gpus" in chosen
    page.locator("#models").get_by_role("link", name="T4").click()
    expect(page.get_by_label("GPUs on one node")).to_have_value("2")


def a_job_for_shared_nodes_stays_off_pools_and_one_for_a_dra_pool_claims_its_model(page):
    page.goto("./?model=T4")
    page.get_by_role("link", name="Use shared").click()
    expect(page.locator("#manifest")).to_contain_text("DoesNotExist")
    assert run_the_copy(page)["nodeName"] == "shared-1"

    devices = [{"name": f"d{index}", "attributes": {"productName": {"string": "NVIDIA L40S"}}} for index in range(2)]
    source = {"driver": "gpu.nvidia.com", "nodeName": "dra", "pool": {"name": "dra", "generation": 1, "resourceSliceCount": 1}, "devices": devices}
    chooser = {"selectors": [{"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}]}
    create(thing(DRA, "DeviceClass", "gpu.nvidia.com", spec=chooser), thing(DRA, "ResourceSlice", "dra", spec=source))
    page.goto("./?model=l40s&gpus=2")
    page.get_by_role("link", name="Use optics.gpus").click()
    expect(page.locator("#manifest")).to_contain_text("ResourceClaimTemplate")
    assert run_the_copy(page)["nodeName"] == "dra"
    assert kubectl("get resourceclaims -n chemistry -o jsonpath={..results[*].device}").split() == ["d0", "d1"]
    kubectl("delete jobs --all -n chemistry --cascade=foreground")
    kubectl("delete resourceslice/dra deviceclass/gpu.nvidia.com")
