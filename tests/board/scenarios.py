"""The board as somebody sees it who has the viewer role and no other right. Each scenario builds on the last."""

import csv
import http.client
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path
from urllib.parse import quote, urlsplit

from playwright.sync_api import expect, sync_playwright

import access
import jobs
import waiting
from cluster import GPU, OURS, board, create, grant, kubectl, namespace, node, patch, pod, pool, thing
from simulation import the_simulations_page_stands_alone_and_its_bars_are_its_figures

SANDBOX, CLUSTER, SCREENSHOTS = sys.argv[1:]
PAGES = {"free": "", "queue": "queue", "pools": "pools", "pool": "pool?id=vision.gpus", "lending": "lending"}
SPOT = {"kubecondo.io/spot": "true", "kubecondo.io/pool": "vision.gpus"}
MARKUP = '<img src=x onerror="alert(1)">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def an_empty_cluster_says_what_is_missing(page):
    for address, text in [("./", "nothing to borrow"), ("pools", "no pools yet"), ("lending", "no machines"), ("pool?id=x", "no pool")]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text(text)


def an_open_page_follows_the_cluster_and_keeps_the_readers_place(page):
    page.goto("./")
    page.get_by_label("Model").fill("half typed")
    page.evaluate("window.isTheSamePage = true")
    hours = {"lent": {GPU: 1}}
    month = datetime.now(timezone.utc).strftime("%Y-%m")
    daily = {"days": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "from": "01:00", "to": "02:00"}
    create(
        namespace("vision"),
        namespace("chemistry"),
        grant("vision", ["gpu-1", "gpu-2"], ["vision"]),
        pool("vision", "gpus", spot={"maxRunSeconds": 7200}, reservations=[{"name": "nightly", "nodeNames": ["gpu-2"], "weekly": daily}]),
        node("gpu-1", 8, "A100"),
        node("gpu-2"),
        node("shared-1", 2, "T4"),
        thing(OURS, "UsageReport", "old", labels={"kubecondo.io/month": month}, spec={"group": MARKUP, "total": hours, "groups": {"=1+1": hours}}),
    )
    kubectl("wait dnp/gpus -n vision --for=condition=Ready --timeout=90s")
    create(pod("vision", "training", 3), pod("chemistry", "borrower", 2, SPOT), pod("vision", "too-large", 9))
    expect(page.locator("#models li", has_text="A100")).to_contain_text("3 of 8 free")
    expect(page.get_by_label("Model")).to_have_value("half typed")
    expect(page.get_by_label("Model")).to_be_focused()
    assert page.evaluate("window.isTheSamePage")


def free_now_finds_a_place_and_its_manifest_runs_there(page):
    page.get_by_label("Model").fill("a100")
    page.get_by_label("GPUs on one node").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#offers tbody tr")).to_have_count(1)
    expect(page.locator("#offers tbody tr")).to_contain_text("2h")
    page.get_by_role("link", name="Use vision.gpus").click()
    page.get_by_role("button", name="Copy the manifest").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    kubectl("create -f -", page.evaluate("navigator.clipboard.readText()"))
    expect(page.locator("#offers")).to_contain_text("Nothing like that is free now")
    kubectl("delete jobs --all -n chemistry")


def a_pool_shows_its_cells_who_waits_its_notices_and_its_reservations(page):
    page.goto("pools")
    page.get_by_role("link", name="vision.gpus").click()
    card = page.locator("#nodes li", has_text="gpu-1")
    expect(card.get_by_role("img")).to_have_attribute("aria-label", "3 owner, 2 guest, 3 free")
    fills = set()
    for kind, count in [("owner", 3), ("guest", 2), ("free", 3)]:
        expect(card.locator(f"rect.{kind}")).to_have_count(count)
        fills.add(card.locator(f"rect.{kind}").first.evaluate("cell => getComputedStyle(cell).fill").split("(")[0])
    assert fills == {"rgb", "url", "none"}, "the cells differ in more than their colour"
    expect(page.locator("#groups")).to_contain_text("chemistry guest")
    expect(page.locator("#waiting")).to_contain_text("vision/too-large")
    expect(page.locator("#reservations li").nth(6)).to_contain_text("02:00 UTC, on gpu-2")
    patch("dnp/gpus -n vision", {"spec": {"spot": {"policy": "Deny"}, "eviction": {"tolerationSeconds": 3600}}})
    expect(page.locator("#notices")).to_contain_text("chemistry/borrower leaves gpu-1")


def lending_has_a_chart_balances_and_a_csv(page):
    page.goto("lending")
    expect(page.locator("#chart svg.chart rect.guest").first).to_be_attached()
    expect(page.locator("#groups tbody tr", has_text="chemistry")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    rows = {row["group"]: row for row in csv.DictReader(Path(download.value.path()).read_text().splitlines())}
    lent, borrowed = (sum(float(row[f"gpu_hours_{column}"]) for row in rows.values()) for column in ["lent", "borrowed"])
    assert abs(lent - borrowed) <= 0.0005 * len(rows), "they differ by more than their rounding"
    assert float(rows["vision"]["gpu_hours_lent"]) > 0 and float(rows["chemistry"]["gpu_hours_borrowed"]) > 0
    expect(page.locator("#gains h2")).to_have_text("What chemistry gained")
    page.get_by_role("link", name="vision").click()
    expect(page.locator("#chart h2")).to_have_text("The machines of vision")
    expect(page).to_have_title(f"Lending, {datetime.now(timezone.utc):%B %Y}, vision · Condo")
    parts = [int(text[:-1]) for text in page.locator("#chart .figure").all_inner_texts()[1:]]
    assert 98 <= sum(parts) <= 102, parts
    page.get_by_role("navigation", name="Months").get_by_role("link").click()
    expect(page.locator("#chart")).to_contain_text("no machines")


def markup_stays_text(page):
    device = {"name": "d", "attributes": {"productName": {"string": MARKUP}}}
    source = {"driver": "gpu.example.org", "nodeName": "gpu-2", "pool": {"name": "p", "generation": 1, "resourceSliceCount": 1}, "devices": [device]}
    create(
        thing("resource.k8s.io/v1", "DeviceClass", "gpu.example.org", spec={}),
        thing("resource.k8s.io/v1", "ResourceSlice", "gpu-2", spec=source),
        pod("vision", "odd", 0, schedulerName="other"),
    )
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": MARKUP, "lastTransitionTime": "2020-01-01T00:00:00Z"}
    patch("pod/odd -n vision", {"status": {"conditions": [condition]}}, "--subresource=status")
    hostile = quote(MARKUP)
    for address, part in [
        ("./", "#models"),
        (f"./?pool=vision.gpus&with={hostile}&model={hostile}", "#offers"),
        (PAGES["pool"], "#nodes"),
        (PAGES["pool"], "#waiting"),
        (f"pool?id={hostile}", "main"),
        (f"lending?group={hostile}", "#chart"),
        ("lending", "#groups"),
    ]:
        page.goto(address)
        expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_count(0)
    assert "\n'=1+1," in page.request.get("lending.csv").text()


def every_page_fits_a_phone_and_is_reached_by_keyboard(page):
    for scheme in ["light", "dark"]:
        page.emulate_media(color_scheme=scheme)
        for width in [360, 1200]:
            page.set_viewport_size({"width": width, "height": 800})
            for name, address in PAGES.items():
                page.goto(address or "./")
                assert page.evaluate("document.documentElement.scrollWidth") <= width, f"{name} is wider than {width}"
                if SCREENSHOTS:
                    page.screenshot(path=f"{SCREENSHOTS}/{name}-{width}-{scheme}.png", full_page=True)
    for _ in ["the link past the menu", "Free now", "Queue", "Pools"]:
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Pools")


def a_foreign_host_and_a_write_are_refused(page):
    address = urlsplit(page.url).netloc
    for method, host, status in [("GET", "localhost:1", 200), ("GET", "example.org", 403), ("GET", "127.0.0.1.example.org", 403), ("POST", address, 405)]:
        connection = http.client.HTTPConnection(address)
        connection.request(method, "/pools", headers={"Host": host})
        assert connection.getresponse().status == status, host


def a_lost_api_server_is_said_and_the_last_figures_stay(page):
    page.goto("lending")
    expect(page.locator("#groups")).to_contain_text("vision")
    page.goto(PAGES["pool"])
    expect(page.locator("#staleness")).to_be_empty()
    subprocess.run([SANDBOX, "stop", "apiserver", "--dir", CLUSTER], check=True)
    expect(page.locator("#staleness")).to_contain_text("API server has not answered")
    for address in ["lending", PAGES["pool"], "pools", "./"]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text("vision")
    page.goto(f"lending?month={datetime.now(timezone.utc) - timedelta(days=100):%Y-%m}")
    expect(page.locator("#message")).to_contain_text("has not read this month yet")
    page.goto(PAGES["pool"])
    subprocess.run([SANDBOX, "start", "apiserver", "--dir", CLUSTER], check=True)
    kubectl("delete pod training -n vision --wait=false")
    expect(page.locator("#nodes li rect.owner")).to_have_count(0)
    expect(page.locator("#staleness")).to_be_empty()


def five_hundred_pools_are_listed_and_the_best_offers_come_first(page):
    labs, names = [f"lab-{number}" for number in range(5)], [f"n-{number}" for number in range(30)]
    create(
        *map(namespace, labs),
        grant("many", names, labs),
        *(pool(labs[number % 5], f"p-{number}", nodeNames=[f"n-{number}"]) for number in range(498)),
        *(node(name, 10 + number, "L4") for number, name in enumerate(names)),
    )
    page.goto("pools")
    expect(page.locator("#pools tbody tr")).to_have_count(500)
    page.goto("./?model=L4")
    expect(page.locator("#offers tbody tr").first).to_contain_text("lab-4.p-29")
    expect(page.locator("#offers tbody tr")).to_have_count(25)
    page.get_by_role("link", name="And 5 more offers").click()
    expect(page.locator("#offers tbody tr")).to_have_count(30)


def main():
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright, board("--as visitor -n chemistry") as address:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_context(base_url=address, permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.set_default_timeout(90_000)
        troubles = []
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(("http://127.0.0.1:", "data:", "file:")) or troubles.append(request.url))
        for scenario in [
            an_empty_cluster_says_what_is_missing,
            an_open_page_follows_the_cluster_and_keeps_the_readers_place,
            free_now_finds_a_place_and_its_manifest_runs_there,
            jobs.a_search_gives_a_job_for_that_model_and_count_even_once_it_is_taken,
            jobs.a_job_for_shared_nodes_stays_off_pools_and_one_for_a_dra_pool_claims_its_model,
            waiting.the_queue_names_workloads_to_their_own_group_and_only_counts_to_others,
            waiting.nodes_out_of_service_have_no_free_cells_and_a_pools_terms_are_those_that_count,
            waiting.a_part_that_a_selection_holds_still_is_said_to_be_stale_wherever_the_reader_is,
            a_pool_shows_its_cells_who_waits_its_notices_and_its_reservations,
            lending_has_a_chart_balances_and_a_csv,
            markup_stays_text,
            every_page_fits_a_phone_and_is_reached_by_keyboard,
            a_foreign_host_and_a_write_are_refused,
            access.a_researchers_board_follows_the_viewer_role_as_it_comes_and_goes,
            access.the_deployed_board_works_behind_a_path_prefix_and_names_no_pod,
            a_lost_api_server_is_said_and_the_last_figures_stay,
            five_hundred_pools_are_listed_and_the_best_offers_come_first,
            the_simulations_page_stands_alone_and_its_bars_are_its_figures,
        ]:
            began = time.monotonic()
            scenario(page)
            assert not troubles, troubles
            print(f"ok   {scenario.__name__} ({time.monotonic() - began:.0f} s)")


main()
