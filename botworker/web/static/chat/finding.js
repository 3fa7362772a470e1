// The dialog that finds people to write to, and earlier messages.

import { api, placeOf, userPlace } from "./api.js";
import { avatar, byId, element, messageElement } from "./elements.js";
import { tr, trn } from "./texts.js";

/** `nameOf` gives a place's name. `open` takes a link to one. */
export function enableFinding({ nameOf, open }) {
  const [dialog, box, results] = ["finder", "find-words", "found"].map(byId);
  const more = byId("find-more");
  let timer, latest;

  function link(address, ...content) {
    return element("a", { href: `/chat?${address}`, className: "place" }, ...content);
  }

  function personElement({ user_id, username, is_bot }) {
    const made = link(userPlace(user_id), avatar(username, is_bot), tr("Write to {name}", { name: username }));
    made.dataset.username = username;
    return made;
  }

  function hitElement(message) {
    const article = messageElement(message), place = placeOf(message), name = nameOf(place);
    article.querySelector("header").append(" ", link(`${place}#message-${message.id}`, name ? tr("Show in {name}", { name }) : tr("Show in its conversation")));
    return article;
  }

  /** With `before`, it adds the next page. */
  async function find(before) {
    const words = box.value.trim(), asked = (latest = Symbol());
    const query = `search?q=${encodeURIComponent(words)}${before ? `&before=${before}` : ""}`;
    const found = words ? await api(query).catch((error) => ({ error, next_before: before })) : {};
    if (asked !== latest) return;
    const hits = (found.messages ?? []).map(hitElement);
    if (!before) results.replaceChildren();
    results.append(...(found.users ?? []).map(personElement), ...hits);
    if (before) hits[0]?.querySelector("a.place").focus();
    Object.assign(more, { hidden: !found.next_before, onclick: () => find(found.next_before) });
    const count = results.querySelectorAll("article").length;
    const summary = found.next_before ? trn("This is the newest {count} message that matches. There are more.", "These are the newest {count} messages that match. There are more.", count) : tr("Messages that match: {count}", { count });
    byId("found-count").textContent = found.error?.message ?? (!words ? "" : results.childElementCount ? summary : tr("Nothing was found."));
  }

  byId("find").addEventListener("click", () => dialog.showModal());
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(find, 250);
  });
  results.addEventListener("click", (event) => {
    const link = event.target.closest("a.place");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    dialog.close();
    open(link);
  });
}
