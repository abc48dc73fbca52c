"""The report in Firefox, which is driven over WebDriver BiDi since Playwright needs a build of its own."""

import json
import re
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from cstg.report import pages

CHECK = """(() => {
  const search = document.querySelector("#search");
  search.value = "x1";
  search.dispatchEvent(new Event("input"));
  const saved = new DOMParser().parseFromString(svg(document.querySelector("#discoveries figure")), "image/svg+xml");
  return JSON.stringify({
    count: document.querySelector("#count").value,
    width: document.documentElement.scrollWidth,
    answers: document.querySelector("#in-short").getBoundingClientRect().bottom,
    points: saved.querySelectorAll("circle").length === document.querySelectorAll(".forest circle").length,
  });
})()"""


@pytest.fixture
def firefox(tmp_path):
    """A function that sends it a command, and gives the result."""
    program = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("no Firefox on the PATH")
    (tmp_path / "user.js").write_text('user_pref("network.dns.disabled", true);')
    command = [program, "--headless", "--profile", tmp_path, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", proxy=None, open_timeout=60) as socket:

                def send(method, **parameters):
                    socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
                    return json.loads(socket.recv(120))["result"]

                send("session.new", capabilities={})
                yield send
        finally:
            process.terminate()


def test_the_report_fits_a_phone_and_its_scripts_work(firefox, audits, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(pages.render(audits("plain")), "utf-8")
    tab = firefox("browsingContext.create", type="tab")["context"]
    firefox("browsingContext.setViewport", context=tab, viewport={"width": 390, "height": 800})
    firefox("browsingContext.navigate", context=tab, url=path.as_uri(), wait="complete")
    answer = firefox("script.evaluate", expression=CHECK, target={"context": tab}, awaitPromise=False)
    seen = json.loads(answer["result"]["value"])
    assert (
        seen["count"] == "1 of 1 shown" and seen["width"] <= 390 and seen["answers"] <= 800 and seen["points"]
    )
