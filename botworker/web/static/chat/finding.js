// The dialog that finds people to write to, and earlier messages.

import { api, placeOf, userPlace } from "./api.js";
import { avatar, byId, element, messageElement } from "./elements.js";

/** `nameOf` gives a place's name. `open` takes a link to one. */
export function enableFinding({ nameOf, open }) {
  const [dialog, box, results] = ["finder", "find-words", "found"].map(byId);
  let timer;

  async function find() {
    const words = box.value.trim();
    const found = words ? await api(`search?q=${encodeURIComponent(words)}`).catch((error) => ({ error })) : {};
    if (words !== box.value.trim()) return;
    const link = (place, ...content) => element("a", { href: `/chat?${place}`, className: "place" }, ...content);
    const people = (found.users ?? []).map((user) => link(userPlace(user.user_id), avatar(user.username, user.is_bot), `Write to ${user.username}`));
    const messages = (found.messages ?? []).map((message) => {
      const article = messageElement(message);
      article.querySelector("header").append(" ", link(placeOf(message), `in ${nameOf(placeOf(message)) ?? "a DM"}`));
      return article;
    });
    const nothing = words && !people.length && !messages.length ? [element("p", { className: "empty" }, found.error?.message ?? "Nothing was found.")] : [];
    results.replaceChildren(...people, ...messages, ...nothing);
  }

  byId("find").addEventListener("click", () => dialog.showModal());
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(find, 250);
  });
  results.addEventListener("click", (event) => {
    const link = event.target.closest("a.place");
    if (!link) return;
    event.preventDefault();
    dialog.close();
    open(link);
  });
}
