// Trying the form as it stands: in the playground, on the test questions, and a pattern by itself.

const byId = (id) => document.getElementById(id);
const text = (tag, textContent, className = "") => Object.assign(document.createElement(tag), { textContent, className });
const SLOW_MS = 10_000;

/** `post`, `say` and `onSubmit` are the editor's, which know the form and where its errors go. */
export function enableTrying({ post, say, onSubmit }) {
  const [playground, result, tests, dialog] = ["playground", "result", "tests", "comparison"].map(byId);
  let history = [];

  /** Puts the piece of page at `url` into `place` once it is ready. Until then it shows what there is. */
  async function follow(url, place, source) {
    let started = Date.now(), shown = "";
    const waiting = text("p", "Running…"), written = text("pre", "");
    written.ariaHidden = "true";
    place.replaceChildren();
    while (url) {
      const response = await fetch(url);
      if (response.status !== 202) {
        // The server has escaped every value in this piece.
        place.innerHTML = response.ok ? await response.text() : "";
        return response.ok || say(source, (await response.json()).error);
      }
      if (response.headers.get("Content-Type").startsWith("text/html")) {
        // The turn waits for the admin's yes. The server has escaped every value in this piece.
        const asked = await response.text();
        if (asked !== shown) {
          place.innerHTML = shown = asked;
          place.querySelector("[data-decide]").scrollIntoView({ block: "nearest" });
        }
        await new Promise((resolve) => setTimeout(resolve, 300));
        started = Date.now();
        continue;
      }
      written.textContent = await response.text();
      written.hidden = !written.textContent;
      const isSlow = written.hidden && Date.now() - started > SLOW_MS;
      const words = isSlow ? "Still waiting, for the model or for a free worker." : "Running…";
      if (waiting.textContent !== words) waiting.textContent = words;
      if (!waiting.isConnected) place.replaceChildren(waiting, written);
      written.scrollTop = written.scrollHeight;
      await new Promise((resolve) => setTimeout(resolve, isSlow ? 1000 : 150));
    }
  }

  function showHistory(said) {
    history = said;
    byId("said").replaceChildren(...said.map(({ role, content }) => text("p", content, role)));
    byId("start-over").hidden = !said.length;
  }

  onSubmit(playground, async () => {
    const { message, live, activity, room } = playground.elements;
    const trial = { message: message.value, live: live.checked, activity: activity.value, room_id: Number(room.value) || null, history };
    result.replaceChildren();
    await follow((await post(playground, "/admin/api/bot-editor/playground", trial)).url, result, playground);
    const reply = result.querySelector("[data-reply]")?.textContent;
    // A sample event is no part of a conversation.
    if (!reply || !trial.live || activity.selectedOptions[0].dataset.hint) return;
    showHistory([...history, { role: "user", content: trial.message }, { role: "assistant", content: reply }]);
    // The next message may have been typed while this one was answered.
    if (message.value === trial.message) message.value = "";
  });
  playground.elements.activity.addEventListener("change", ({ target }) => {
    target.closest(".field").querySelector(".hint").textContent = target.selectedOptions[0].dataset.hint;
  });
  result.addEventListener("click", async ({ target }) => {
    if (!target.dataset.decide) return;
    const buttons = target.parentElement.querySelectorAll("button");
    for (const button of buttons) button.disabled = true;
    const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
    const response = await fetch(target.dataset.decide, { method: "POST", headers }).catch(() => null);
    if (response?.ok) return;
    for (const button of buttons) button.disabled = false;
    say(playground, (await response?.json())?.error ?? "The server did not answer.");
  });
  byId("start-over").addEventListener("click", () => {
    showHistory([]);
    result.replaceChildren();
    playground.elements.message.focus();
  });

  async function compare(live) {
    const { url } = await post(tests, "/admin/api/bot-editor/tests", { live });
    if (url && !dialog.open) dialog.showModal();
    if (!(await follow(url, dialog.querySelector("div"), tests))) dialog.close();
    // The button that had the focus is gone.
    else (dialog.querySelector("[data-run]") ?? dialog.querySelector("button")).focus();
  }
  if (tests) onSubmit(tests, () => compare(false));
  dialog?.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-run]")) return;
    target.disabled = true;
    compare(true).catch(() => {
      dialog.close();
      say(tests, "The server did not answer. The questions that were asked are listed under Turns.");
    });
  });

  document.addEventListener("click", async ({ target }) => {
    if (!target.matches("[data-try]")) return;
    const step = target.closest("li"), trial = { message: target.previousElementSibling.value };
    for (const key of ["pattern", "action", "replacement"]) trial[key] = step.querySelector(`[name$=".config.${key}"]`).value;
    trial.before = JSON.parse(step.querySelector('[name$=".config._original"]').value).pattern;
    const headers = { "Content-Type": "application/json", "X-CSRF-Token": document.querySelector("meta[name=csrf]").content };
    const answer = await fetch("/admin/api/bot-editor/pattern", { method: "POST", headers, body: JSON.stringify(trial) })
      .then((response) => response.json()).catch(() => ({ error: "The server did not answer." }));
    target.nextElementSibling.textContent = answer.result ?? Object.values(answer.problems ?? [answer.error]).join(" ");
  });
  // A result says nothing about a pattern or a message that has changed since.
  document.addEventListener("input", ({ target }) => target.closest("li")?.querySelector(".try-pattern output")?.replaceChildren());
}
