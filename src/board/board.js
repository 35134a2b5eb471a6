// Keeps the page up to date, by fetching it again and swapping the parts that have changed.
"use strict";

const INTERVAL_MS = 3000;
const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** Each part as the server last sent it. The page's own copy changes as people use it. @type {Map<string, string>} */
const sent = new Map();
for (const part of document.querySelectorAll("[data-live]")) sent.set(part.id, part.innerHTML);

/**
 * Replaces a part's contents, and keeps the reader's focus, scrolling and open sections.
 * @param {Element} part
 * @param {Element} fresh
 */
function swap(part, fresh) {
  const focused = [...part.querySelectorAll(FOCUSABLE)].findIndex((element) => element === document.activeElement);
  const link = document.activeElement?.getAttribute("href");
  const offsets = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  const open = [...part.querySelectorAll("details")].map((section) => section.open);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scroll").forEach((box, index) => (box.scrollLeft = offsets[index] ?? 0));
  part.querySelectorAll("details").forEach((section, index) => (section.open = open[index] ?? false));
  if (focused < 0) return;
  const candidates = [...part.querySelectorAll(FOCUSABLE)];
  const successor = (link && candidates.find((element) => element.getAttribute("href") === link)) || candidates[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [parts, present] = [page, document].map((each) => [...each.querySelectorAll("[data-live]")]);
  if (parts.length === 0) throw new Error("this is not the board");
  // A pool has come or gone, so the page has other parts.
  if (parts.map((part) => part.id).join() !== present.map((part) => part.id).join()) return location.reload();
  const selection = getSelection();
  let isHeldBack = false;
  parts.forEach((fresh, index) => {
    if (sent.get(fresh.id) === fresh.innerHTML) return;
    const isBeingRead = selection && !selection.isCollapsed && present[index].contains(selection.anchorNode);
    if (isBeingRead && fresh.id !== "staleness") {
      isHeldBack = true;
      return;
    }
    sent.set(fresh.id, fresh.innerHTML);
    swap(present[index], fresh);
  });
  document.getElementById("paused")?.toggleAttribute("hidden", !isHeldBack);
}

async function tick() {
  if (!document.hidden) {
    const isReached = await refresh().then(() => true, () => false);
    document.getElementById("unreachable")?.toggleAttribute("hidden", isReached);
  }
  setTimeout(tick, INTERVAL_MS);
}
setTimeout(tick, INTERVAL_MS);

document.addEventListener("click", async ({ target }) => {
  const source = target instanceof HTMLElement && document.getElementById(target.dataset.copy ?? "");
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    target.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from a page that came over plain HTTP.
    getSelection()?.selectAllChildren(source);
    target.textContent = "Selected: now copy it";
  }
});
