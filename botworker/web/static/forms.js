// Forms that are sent to the JSON API, and parts of a page that keep themselves up to date.
//
// <form data-api="POST /path" data-then="/page/{name}"> sends its fields as JSON, or each of its
// files by itself, and then loads that page or this one again. An error leaves what was typed.
// An element with an id and data-live="MS" is replaced by its fresh copy that often.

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
  for (const file of picker.files) {
    const one = new FormData();
    one.append("file", file);
    await call(method, url, one).catch((error) => {
      throw new Error(`${file.name}: ${error.message}`);
    });
  }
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

async function keepLive() {
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!parts.length) return;
  await new Promise((resolve) => setTimeout(resolve, Math.min(...parts.map((part) => part.dataset.live))));
  const response = document.hidden ? null : await fetch(location.pathname).catch(() => ({ ok: false }));
  if (response?.redirected) return location.reload();
  if (response?.ok) {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // What someone is using stays as it is until the next round.
    for (const part of parts.filter((one) => !one.contains(document.activeElement) || !document.activeElement.matches(":focus-visible"))) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part)) part.replaceWith(next);
    }
  }
  const stale = document.getElementById("stale");
  if (stale && response) stale.hidden = response.ok;
  keepLive();
}
keepLive();
