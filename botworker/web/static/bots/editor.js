// Saving the bot. The page stays put on an error, so nothing typed is lost.

import { labelFields, manageList } from "./lists.js";
import { showApprovalRules } from "./approvals.js";
import { enableTrying } from "./trying.js";

const [form, conflict, unsaved] = ["bot", "conflict", "unsaved"].map((id) => document.getElementById(id));

labelFields(document);
document.querySelectorAll(".list").forEach(manageList);

form.addEventListener("input", ({ target }) => {
  if (target.closest(".try-pattern")) return;
  unsaved.hidden = false;
  forgetSaved();
  if (target.matches("[data-reveals]:checked")) {
    target.closest("section").querySelector("details").open = true;
  }
  if (target.matches(".users > input:last-of-type") && target.value) {
    target.after(Object.assign(target.cloneNode(), { value: "", id: `${target.id}-next` }));
  }
});
// Enter in a line submits its form. In a step or an entry it is pressed to go on, and in a line with
// suggestions to take one, so there it must not put half a draft live.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches(":is(.list li, .tool) :is(input, select), input[list], [type=checkbox], select")) return;
  event.preventDefault();
  event.target.closest(".try-pattern")?.querySelector("[data-try]").click();
});
addEventListener("beforeunload", (event) => unsaved.hidden || event.preventDefault());

function forgetSaved() {
  // It keeps its room, or the page would jump under the pointer.
  document.querySelector("main > .notice[role=status]")?.style.setProperty("visibility", "hidden");
}

function say(source, message) {
  Object.assign(source.querySelector("[role=alert]"), { textContent: message, hidden: !message });
}

function clearProblems() {
  for (const problem of document.querySelectorAll(".problem")) problem.remove();
  for (const control of document.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.setAttribute("aria-describedby", control.closest(".field").querySelector(".hint")?.id ?? "");
  }
  for (const source of document.querySelectorAll("form:has([role=alert])")) say(source, "");
}

// Each goes to the nearest field, row or section on its path.
function showProblems(source, { error, problems = {} }) {
  const places = [...document.querySelectorAll("[data-path]")];
  const unplaced = [];
  let first = null;
  Object.entries(problems).forEach(([path, what], index) => {
    const place = places.findLast((p) => `${path}.`.startsWith(`${p.dataset.path}.`));
    if (!place) return unplaced.push(path ? `${path}: ${what}` : what);
    // Beside its field, a message needs neither the position in a list nor the step's class.
    const rest = path.slice(place.dataset.path.length + 1).replace(/^(config_json|config)(\.|$)|^\d+$/, "");
    if (place.matches(".field")) what = what.replace(/ \(\w+Middleware\)$/, "");
    const note = Object.assign(document.createElement("p"), {
      id: `problem-${index}`, className: "problem", textContent: rest ? `${rest}: ${what}` : what,
    });
    place.closest("details")?.setAttribute("open", "");
    const control = place.querySelector("[name]:not([type=hidden])");
    if (place.matches(".field")) {
      place.append(note);
      control?.setAttribute("aria-invalid", "true");
      control?.setAttribute("aria-describedby", `${note.id} ${control.getAttribute("aria-describedby") ?? ""}`.trim());
    } else {
      place.firstElementChild.after(note);
    }
    first ??= control ?? note;
  });
  say(source, first ? ["Correct what is marked, then try again.", ...unplaced].join(" ") : error);
  first?.focus();
  first?.scrollIntoView({ block: "center" });
}

async function post(source, url, extra = {}) {
  clearProblems();
  const values = {};
  for (const [name, value] of new FormData(form)) (values[name] ??= []).push(value);
  const send = (page) => fetch(url, {
    method: "POST",
    headers: {
      "Content-Type": "application/json",
      "X-CSRF-Token": page.querySelector("meta[name=csrf]").content,
    },
    body: JSON.stringify({ values, bot_id: Number(form.dataset.bot) || null, ...extra }),
  });
  let response = await send(document);
  if (response.status === 403) {
    // A new login in another tab has changed the token.
    const fresh = await (await fetch("/login")).text();
    response = await send(new DOMParser().parseFromString(fresh, "text/html"));
  }
  const answer = await response.json();
  if (!response.ok) showProblems(source, answer);
  return answer;
}

function onSubmit(source, action) {
  source.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = source.querySelector("button:not([type])");
    // A button that is really disabled would lose the keyboard's focus.
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await action();
    } catch {
      say(source, "The server did not answer. What you typed is still here: try again.");
    }
    button.ariaDisabled = null;
  });
}

onSubmit(form, async () => {
  document.querySelector("main > .notice[role=status]")?.remove();
  const { url, version } = await post(form, "/admin/api/bot-editor");
  conflict.hidden = !version;
  conflict.dataset.version = version ?? "";
  if (!url) return;
  unsaved.hidden = true;
  location.assign(url);
});

conflict.querySelector("button").addEventListener("click", () => {
  form.elements.version.value = conflict.dataset.version;
  form.requestSubmit();
});

enableTrying({ post, say, onSubmit });

// The server says which model and price the form would get, since defaults decide both.
async function describeModel() {
  const { provider, model } = form.elements;
  const query = new URLSearchParams({ provider: provider.value, model: model.value });
  const response = await fetch(`/admin/api/bot-editor/model?${query}`).catch(() => null);
  if (response?.ok) document.getElementById("model-in-use").textContent = await response.text();
}
for (const name of ["provider", "model"]) form.elements[name].addEventListener("change", describeModel);

// Starting the MCP servers can take seconds, so their tools arrive after the page.
async function loadTools() {
  const place = document.getElementById("more-tools");
  const query = new URLSearchParams(new FormData(form).getAll("tools").map((name) => ["shown", name]));
  const response = await fetch(`/admin/api/bot-editor/tools?${query}`).catch(() => null);
  // The server has escaped every value in this piece.
  if (response?.ok) place.innerHTML = await response.text();
  else place.textContent = "The other tools could not be listed. Saving keeps those that are ticked.";
  showApprovalRules(place.closest("section"));
}
loadTools();
