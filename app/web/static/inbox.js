// Keeps a page up to date. Every page also works without this.

const marked = () => [...document.querySelectorAll("[data-live], [data-watched]")];
// The server's last word on each part. The part itself changes as a person opens and closes things in it.
const served = new Map(marked().map((part) => [part.id, part.outerHTML]));

function update(part, fresh) {
  if ("watched" in part.dataset) {
    document.getElementById("stale").hidden = part.dataset.state === fresh.dataset.state;
  } else if (served.get(part.id) !== fresh.outerHTML) {
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    served.set(part.id, fresh.outerHTML);
    part.replaceWith(fresh);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const source = marked()[0].dataset.source ?? location.href;
  const response = await fetch(source, { redirect: "manual", signal: AbortSignal.timeout(10000) });
  if (response.type === "opaqueredirect" || response.status === 401) return location.assign(source);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const part of marked()) update(part, page.getElementById(part.id));
}

async function keepFresh() {
  // An approved action usually runs within moments, so the first looks come sooner.
  for (let pause = 500; marked().length; pause = Math.min(pause * 2, 5000)) {
    await new Promise((wake) => setTimeout(wake, document.hidden ? 15000 : pause));
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

// A double click would send a decision twice, and show the refusal of the second.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - form.dataset.sent < 3000) event.preventDefault();
  else form.dataset.sent = event.timeStamp;
});

keepFresh();
