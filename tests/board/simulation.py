"""The page that kubectl condo simulate writes, opened from a file with no server behind it."""

import json
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


def the_simulations_page_stands_alone_and_its_bars_are_its_figures(page):
    with tempfile.TemporaryDirectory() as folder:
        jobs, nodes, gain = (Path(folder, name) for name in ["jobs.csv", "nodes.csv", "gain.html"])
        for copy in jobs, nodes:
            copy.write_text(Path("config/history", copy.name).read_text().replace("climate", MARKUP))
        command = ["kubectl-condo", "simulate", "--jobs", jobs, "--nodes", nodes, "--html", gain, "-o", "json"]
        policies = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["policies"]
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(gain.as_uri())
        assert requests == [gain.as_uri()]
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"{policies[2]['owners']['meanDelayHours']:.2f} hours")
    expect(page.locator("#groups h3")).to_have_text(["vision", "genomics", MARKUP, "students"])
    means = [policy["groups"][group]["meanDelayHours"] or 0 for group in range(4) for policy in policies]
    for width in 1280, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        bars = page.locator("#groups .track span").evaluate_all("bars => bars.map(bar => bar.getBoundingClientRect().width)")
        assert max(bars) > 50 and all(abs(bar - mean / max(means) * max(bars)) < 1 for bar, mean in zip(bars, means, strict=True))
