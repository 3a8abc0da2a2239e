// Keeps a page up to date without moving anything, and keeps what was typed. Every page also works without this.

const { root, address, zone } = document.documentElement.dataset;
const byId = (id, page = document) => page.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const person = (page) => page.querySelector(".me bdi")?.textContent;

// A page that answered a form gets its own address, so that a reload or Back sends nothing again.
if (all("form[method=post]").length) history.replaceState(null, "", address + location.hash);

// Times

function showLocalTimes() {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (!zone || zone === own) return;
  document.cookie = `signoff_browser_zone=${encodeURIComponent(own)}; path=${root || "/"}; max-age=31536000; samesite=lax`;
  const format = new Intl.DateTimeFormat("sv", {
    year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", timeZoneName: "longOffset",
  });
  for (const time of all("time")) {
    const text = format.format(new Date(time.dateTime)).replace("GMT", "UTC").replace("−", "-").replace("+00:00", "");
    time[time.classList.contains("exact") ? "textContent" : "title"] = text;
  }
}

// Drafts: what was typed in a form[data-draft] stays in this tab until the server has it.

const draftKey = (form) => `signoff ${root} ${person(document)} ${form.dataset.draft}`;
const draftOf = (form) => JSON.parse(sessionStorage.getItem(draftKey(form)) ?? "{}");
const typable = (form) => [...form.elements].filter((field) => "original" in field.dataset);

function saveDraft(form) {
  const draft = draftOf(form);
  for (const field of typable(form)) {
    if (field.value === field.dataset.original) delete draft[field.name];
    else draft[field.name] = { text: field.value, original: field.dataset.original };
  }
  sessionStorage.setItem(draftKey(form), JSON.stringify(draft));
}

function restoreDraft(form) {
  // If the action has moved on since this was sent, it was either taken or sent back in the page.
  const { sentAt } = draftOf(form);
  if (sentAt && sentAt !== form.dataset.state) sessionStorage.removeItem(draftKey(form));
  const draft = draftOf(form);
  if (draft.askedAt && draft.askedAt !== form.elements.ask?.dataset.asked) {
    delete draft.askedAt;
    delete draft.text;
    sessionStorage.setItem(draftKey(form), JSON.stringify(draft));
  }
  for (const field of typable(form)) {
    const kept = draft[field.name];
    // If the value has changed meanwhile, the old edit must not quietly undo that.
    if (kept?.original === field.dataset.original && field.value === kept.original) field.value = kept.text;
  }
  saveDraft(form);
  const unsent = Object.keys(draft).find((name) => /^(arg\.|json$)/.test(name));
  if (unsent && byId("unsent")) {
    byId("unsent").hidden = false;
    byId("unsent").querySelector("button").value = unsent === "json" ? "json" : "fields";
  }
}

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.dataset.draft) saveDraft(form);
  countPicks();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  // A double click would send a decision twice, and show the refusal of the second.
  if (event.timeStamp - form.dataset.sent < 3000) return event.preventDefault();
  form.dataset.sent = event.timeStamp;
  if (!form.dataset.draft) return;
  const leavesEdit = event.submitter?.name === "open" && form.elements.originals;
  if (leavesEdit || !form.dataset.state) return sessionStorage.removeItem(draftKey(form));
  // A decision may never arrive: the network can fail, or the host may ask to sign in first.
  // A question to the customer uses up only its own text.
  const sent = event.submitter?.id === "ask" ? { askedAt: event.submitter.dataset.asked } : { sentAt: form.dataset.state };
  sessionStorage.setItem(draftKey(form), JSON.stringify({ ...draftOf(form), ...sent }));
});

// The queue

const picks = () => all("input[form=together]");

function countPicks() {
  if (byId("picked")) byId("picked").value = picks().filter((box) => box.checked).length || "";
}

function withdrawPick(row) {
  for (const box of all("input", row)) Object.assign(box, { checked: false, disabled: true });
  countPicks();
}

async function markWarnings(rows) {
  const ids = rows.flatMap((row) => all("input", row)).map((box) => box.value);
  while (ids.length) {
    const response = await fetch(`${root}/warned?${new URLSearchParams(ids.splice(0, 10).map((id) => ["id", id]))}`);
    for (const id of await response.json()) {
      withdrawPick(byId(`row-${id}`));
      byId(`row-${id}`).querySelector(".flag").hidden = false;
    }
  }
}

// A row that has changed or left is only marked, and a new one only ever goes at the end.
function updateRows(list, fresh) {
  const body = list.querySelector("tbody");
  const added = all("tbody tr", fresh).filter((row) => !byId(row.id));
  for (const row of all("tbody tr", list)) {
    const now = fresh.ownerDocument.getElementById(row.id);
    if (now?.dataset.state === row.dataset.state) continue;
    row.querySelector(".state").dataset.note = list.dataset[now ? "changed" : "left"];
    row.classList.add("stale");
    withdrawPick(row);
  }
  if (!added.length || list.querySelector(".paging")) return;
  if (body) {
    body.append(...added);
    list.append(...all(".paging", fresh));
  } else {
    list.replaceChildren(...fresh.children);
  }
  markWarnings(added).catch(() => {});
}

// Keeping up to date

const marked = () => all("[data-live], [data-watched], [data-rows]");
// The server's last word on each part. The part itself changes as a person opens and closes things in it.
const served = new Map(marked().map((part) => [part.id, part.outerHTML]));

function update(part, fresh) {
  if ("rows" in part.dataset) return updateRows(part, fresh);
  if (part.dataset.state && part.dataset.state === fresh.dataset.state) return;
  if ("watched" in part.dataset) {
    byId("news").hidden = false;
    for (const button of all("[data-approves]")) button.disabled = true;
  } else if (served.get(part.id) !== fresh.outerHTML && !part.contains(document.activeElement.closest("textarea"))) {
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    // An action that comes back for a decision must not put Approve where Next was.
    if ("watched" in fresh.dataset) return (byId("news").hidden = false);
    served.set(part.id, fresh.outerHTML);
    part.replaceWith(fresh);
    all("form[data-draft]", fresh).forEach(restoreDraft);
    if (focused) byId(focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(address, { signal: AbortSignal.timeout(10000) });
  if (!response.ok && response.status !== 401) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  byId("signed-out").hidden = person(page) === person(document);
  if (!byId("signed-out").hidden) return;
  document.title = page.title;
  byId("pauses-changed").hidden = byId("paused", page).dataset.state === byId("paused").dataset.state;
  for (const part of marked()) update(part, byId(part.id, page));
}

async function keepFresh() {
  // An approved action usually runs within moments, so the first looks come sooner.
  for (let pause = 500; marked().length; pause = Math.min(pause * 2, 5000)) {
    await new Promise((wake) => setTimeout(wake, document.hidden ? 15000 : pause));
    byId("offline").hidden = await refresh().then(() => true, () => false);
  }
}

showLocalTimes();
keepFresh();
markWarnings(all("tbody tr")).catch(() => {});
// The browser restores fields itself after Back, and has done so by now.
addEventListener("pageshow", () => {
  for (const form of all("form[data-sent]")) delete form.dataset.sent;
  all("form[data-draft]").forEach(restoreDraft);
  countPicks();
});
