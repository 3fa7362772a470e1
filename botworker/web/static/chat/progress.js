// What bots are doing in the open place: the answers being written, and the line below them.

import { byId, element, messageElement } from "./elements.js";
import { tr } from "./texts.js";

// The reply and the end of its draft come by different ways, so either can be first.
const REPLY_GRACE_MS = 400;

/** Keeps what has not changed, and with it the reader's selection, focus and sideways scroll. */
function redraw(parent, wanted) {
  const shown = [...parent.childNodes];
  wanted.forEach((node, n) => {
    if (!shown[n]) parent.append(node);
    else if (shown[n].isEqualNode(node)) return;
    else if (node.nodeType === Node.ELEMENT_NODE && shown[n].cloneNode().isEqualNode(node.cloneNode())) redraw(shown[n], [...node.childNodes]);
    else shown[n].replaceWith(node);
  });
  for (const extra of shown.slice(wanted.length)) extra.remove();
}

export class Progress {
  #drafts = new Map();
  #answered = new Set();
  #working = [];

  /** `isHere` takes a room's id or null, and a bot's. `keepingScroll` wraps a change of the page. */
  constructor({ isHere, keepingScroll, stop, nameOf }) {
    Object.assign(this, { isHere, keepingScroll, nameOf });
    byId("stop").addEventListener("click", ({ target }) => target.dataset.turns.split(" ").map(Number).forEach(stop));
  }

  reset() {
    this.#drafts.clear();
    this.showWork([]);
  }

  showWork(working) {
    this.#working = working;
    this.draw();
  }

  showDraft(draft) {
    if (!draft.body) {
      const last = this.#drafts.get(draft.turn_id);
      this.#answered.delete(draft.turn_id);
      return setTimeout(() => last === this.#drafts.get(draft.turn_id) && this.#drop(draft.turn_id), REPLY_GRACE_MS);
    }
    if (this.#answered.has(draft.turn_id)) return;
    this.#drafts.set(draft.turn_id, draft);
    this.#drawDrafts();
  }

  /** A reply takes the place of the draft that it grew from. True if there was one. */
  replaceDraftWith(message) {
    const count = this.#drafts.size;
    for (const [turnId, draft] of this.#drafts) {
      if (draft.reply_to !== message.reply_to || draft.from_user_id !== message.from_user_id) continue;
      this.#answered.add(turnId);
      this.#drop(turnId);
    }
    return this.#drafts.size < count;
  }

  draw() {
    this.#drawDrafts();
    const here = this.#working.filter((work) => this.isHere(work.room_id, work.user_id));
    const sentence = (isRetrying, forOne, forSeveral) => {
      const names = here.filter((work) => work.is_retrying === isRetrying).map((work) => this.nameOf(work.user_id) ?? work.username);
      return names.length ? (names.length > 1 ? forSeveral : forOne)(new Intl.ListFormat(document.documentElement.lang).format(names)) : "";
    };
    const working = sentence(false, (name) => tr("{name} is working…", { name }), (names) => tr("{names} are working…", { names }));
    const retrying = sentence(
      true,
      (name) => tr("{name} is having trouble reaching the model, and will keep trying…", { name }),
      (names) => tr("{names} are having trouble reaching the model, and will keep trying…", { names }),
    );
    byId("working").textContent = `${working} ${retrying}`.trim();
    const mine = here.map((work) => work.turn_id).filter(Boolean);
    byId("stop").hidden = !mine.length;
    byId("stop").dataset.turns = mine.join(" ");
  }

  #drop(turnId) {
    if (this.#drafts.delete(turnId)) this.#drawDrafts();
  }

  #drawDrafts() {
    const here = [...this.#drafts.values()].filter((draft) => this.isHere(draft.room_id, draft.from_user_id));
    const articles = here.map((draft) => {
      const article = messageElement({ ...draft, from_username: this.nameOf(draft.from_user_id) ?? draft.from_username, is_bot: true });
      article.querySelector("header").append(element("span", { className: "when" }, tr("writing…")));
      return article;
    });
    this.keepingScroll(() => redraw(byId("drafts"), articles));
  }
}
