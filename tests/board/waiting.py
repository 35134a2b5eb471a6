"""The queue, and what else keeps a GPU from being free."""

from playwright.sync_api import expect

from cluster import board, create, kubectl, patch, pod

OPTICS = "pool?id=optics.gpus"


def on(model):
    return {"nodeSelector": {"nvidia.com/gpu.product": model}}


def the_queue_names_workloads_to_their_own_group_and_only_counts_to_others(page):
    kubectl("create rolebinding bo -n optics --clusterrole=edit --user=bo")
    create(pod("optics", "running", 4, activeDeadlineSeconds=3600, **on("T4")))
    kubectl("wait pod/running -n optics --for=condition=Ready --timeout=90s")
    create(*(pod("optics", f"large-{number:02}", 8, **on("T4")) for number in range(12)))
    create(pod("optics", "away", 2, {"kubecondo.io/spot": "true", "kubecondo.io/pool": "vision.gpus"}, **on("A100")))
    create(pod("chemistry", "hopeful", 8, {"kubecondo.io/spot": "true"}, **on("A100")))
    page.goto("queue")
    expect(page.locator("#lines")).to_contain_text("optics.gpus: 12 pods waiting")
    expect(page.locator("#lines")).to_contain_text("Guests: 1 pod waiting")
    expect(page.locator("#lines tr")).to_have_count(0)

    with board("--as bo -n optics") as address:
        page.goto(address + "queue")
        first = page.locator("#lines tbody tr").first
        for text in ["1. Pod/large-00", "8 gpu", "Holding", "t-1", "UTC"]:
            expect(first).to_contain_text(text)
        expect(page.locator("#lines")).to_contain_text("chemistry 1")
        expect(page.locator("#lines")).not_to_contain_text("hopeful")
        page.goto(address + OPTICS)
        held = page.locator("#nodes li", has_text="t-1")
        expect(held.get_by_role("img")).to_have_attribute("aria-label", "4 owner, 4 held")
        expect(page.locator("#elsewhere rect.guest")).to_have_count(2)
        page.get_by_role("link", name="And 7 more owners").click()
        expect(page.locator("#lines tbody tr")).to_have_count(12)
    kubectl("delete pods --all -n optics --wait=false")
    kubectl("delete pod hopeful -n chemistry")


def nodes_out_of_service_have_no_free_cells_and_a_pools_terms_are_those_that_count(page):
    kubectl("condo maintain optics --node h-1 --for 1h --name fans")
    kubectl("cordon t-1")
    page.goto(OPTICS)
    expect(page.locator("#summary")).to_contain_text("Maintenance: fans")
    for name, state, count in [("h-1", "in maintenance", 2), ("t-1", "cordoned", 8)]:
        card = page.locator("#nodes li", has_text=name)
        expect(card).to_contain_text(state)
        expect(card.locator("rect.unusable")).to_have_count(count)
    page.goto("pools")
    row = page.locator("#pools tr", has_text="optics.gpus")
    expect(row).to_contain_text("On some nodes")
    patch("dnp/gpus -n optics", {"spec": {"spot": {"namespaceSelector": {"matchLabels": {"friendly": "yes"}}}}})
    expect(row).to_contain_text("From some namespaces")

    days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    patch("dnp/gpus -n optics", {"spec": {"reservations": [{"name": "daily", "weekly": {"days": days, "from": "03:00", "to": "05:00"}}]}})
    patch("nodegrant/optics", {"spec": {"limits": {"lending": {"maxReservedHoursPerWeek": 1}}}})
    page.goto(OPTICS)
    expect(page.locator("#reservations")).to_contain_text("its grant allows 1 h a week")
    expect(page.locator("#reservations li").last).to_contain_text("04:00 UTC")
    expect(page.locator("#reservations")).not_to_contain_text("05:00 UTC")


def a_part_that_a_selection_holds_still_is_said_to_be_stale_wherever_the_reader_is(page):
    page.set_viewport_size({"width": 360, "height": 400})
    page.locator("#nodes h3").first.select_text()
    page.locator("footer").scroll_into_view_if_needed()
    kubectl("uncordon t-1")
    expect(page.locator("#paused")).to_be_in_viewport()
    page.evaluate("getSelection().removeAllRanges()")
    expect(page.locator("#nodes")).not_to_contain_text("cordoned")
    expect(page.locator("#paused")).to_be_hidden()
    page.set_viewport_size({"width": 1200, "height": 800})
