// Forms that are sent to the JSON API, and parts of a page that keep themselves up to date.
//
// <form data-api="POST /path" data-then="/page/{name}"> sends its fields as JSON, or each of its
// files by itself, and then loads that page or this one again. An error leaves what was typed.
// An element with an id and data-live="MS" is brought up to date that often.
// A textarea with data-keep="USER_ID" keeps what was typed through a reload.

async function call(method, url, body) {
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method, headers, body }).catch(() => {
    throw new Error("The server cannot be reached. What you typed is still here.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.error ?? `The server answered ${response.status}.`), answer);
}

async function send(form) {
  const [method, url] = form.dataset.api.split(" ");
  const picker = form.querySelector("[type=file]");
  if (!picker) return call(method, url, method === "DELETE" ? undefined : JSON.stringify(Object.fromEntries(new FormData(form))));
  const refused = [], limit = Number(picker.dataset.maxBytes ?? Infinity);
  for (const file of picker.files) {
    const one = new FormData();
    one.append("file", file);
    // The server hangs up on a file that is too large, and a browser then shows no reason.
    if (file.size > limit) refused.push(`${file.name}: It is larger than ${Math.floor(limit / 1e6)} MB.`);
    else await call(method, url, one).catch((error) => refused.push(`${file.name}: ${error.message}`));
  }
  if (!refused.length) return {};
  const stored = picker.files.length - refused.length;
  if (!stored) throw new Error(refused.join("\n"));
  // The page is loaded again to show the others, and then says this.
  sessionStorage.setItem(`refused ${form.dataset.api}`, [`${stored} of ${picker.files.length} files were uploaded.`, ...refused].join("\n"));
  return {};
}

function complain(form, { message, problems = {} }) {
  const named = Object.entries(problems).map(([name, what]) => {
    const label = form.elements[name]?.labels?.[0]?.textContent;
    return label ? `${label}: ${what}` : what;
  });
  const note = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  note.textContent = named.join(" ") || message;
  form.append(note);
  form.elements[Object.keys(problems)[0]]?.focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  form.querySelector(".problem")?.remove();
  try {
    const answer = await send(form);
    const then = form.dataset.then?.replace(/\{(\w+)\}/, (_, key) => encodeURIComponent(answer[key]));
    if (then) location.assign(then);
    else location.reload();
  } catch (error) {
    complain(form, error);
    form.ariaBusy = "false";
  }
});

for (const form of document.querySelectorAll("form[data-api]")) {
  const key = `refused ${form.dataset.api}`, message = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  if (message) complain(form, { message });
}

// Two copies of a link or a form do the same if they lead to the same place with the same values.
function purposeOf(node) {
  if (!node.matches?.("a, form")) return "";
  const values = [...node.querySelectorAll("[type=hidden]:not([name=once])")].map((input) => input.value);
  return JSON.stringify([node.getAttribute("href"), node.getAttribute("action"), node.dataset.api, values]);
}

// Changes only what differs, so that focus, a selection and what was typed stay. A control whose
// purpose has changed is replaced, since a key pressed on it would otherwise act on something else.
function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName || purposeOf(old) !== purposeOf(fresh)) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data !== fresh.data && (old.data = fresh.data));
  if (old.matches("form") && (old.contains(document.activeElement) || old.querySelector(".problem"))) return;
  if (old.matches("details")) fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((child, index) => (before[index] ? update(before[index], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

async function keepLive() {
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!parts.length) return;
  await new Promise((resolve) => setTimeout(resolve, Math.min(...parts.map((part) => part.dataset.live))));
  const response = document.hidden ? null : await fetch(location.pathname + location.search).catch(() => ({ ok: false }));
  if (response?.redirected) return location.reload();
  const page = response?.ok && (await response.text().catch(() => ""));
  if (page) {
    const fresh = new DOMParser().parseFromString(page, "text/html");
    const focused = document.activeElement, control = focused.closest("a, form");
    for (const part of parts) if (fresh.getElementById(part.id)) update(part, fresh.getElementById(part.id));
    if (control && !focused.isConnected) {
      const moved = [...document.querySelectorAll("main :is(a, form)")].find((one) => purposeOf(one) === purposeOf(control));
      (moved?.querySelector("button") ?? moved)?.focus({ preventScroll: true });
    }
  }
  const stale = document.getElementById("stale");
  if (stale && response) stale.hidden = Boolean(page);
  keepLive();
}
keepLive();

for (const box of document.querySelectorAll("[data-keep]")) {
  const key = `typed ${box.dataset.keep} ${location.pathname}`, sent = `${key} sent`;
  // Only a notice shows that it has arrived. After a lost login, there is none.
  if (sessionStorage.getItem(sent) && document.querySelector("main > .notice[role=status]")) sessionStorage.removeItem(key);
  sessionStorage.removeItem(sent);
  box.value ||= sessionStorage.getItem(key) ?? "";
  box.addEventListener("input", () => sessionStorage.setItem(key, box.value));
  box.form.addEventListener("submit", () => sessionStorage.setItem(sent, "yes"));
}
