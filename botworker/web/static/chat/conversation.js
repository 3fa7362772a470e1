// The messages of the open place: reading them page by page, and keeping them up to date.

import { api, fieldOf, me, remove } from "./api.js";
import { choicesElement, removeButtons } from "./choices.js";
import { byId, element, messageElement } from "./elements.js";
import { ratingElement } from "./rating.js";
import { distanceToEnd, isFollowing, keepingScroll, scrollTo } from "./scrolling.js";
import { tr } from "./texts.js";

const [log, scroller] = ["log", "scroller"].map(byId);
const articleOf = (id) => log.querySelector(`[data-id="${id}"]`);
const wordsOf = (article) => article.querySelector(".body").textContent.trim().slice(0, 200);
const stoppedMark = () => element("p", { className: "stopped" }, tr("The answer was stopped."));

export class Conversation {
  /** `before` and `after` say where the next page begins, or are null at an end. `held` has what arrives during a load. */
  #view = null;
  #deleted = new Set();
  #settled = new Set(); // A page of history that was read before the news may arrive after it.

  constructor({ complain }) {
    this.complain = complain;
    byId("older").addEventListener("click", () => this.#load("before"));
    byId("newer").addEventListener("click", () => this.#load("after"));
    byId("latest").addEventListener("click", () => {
      this.showLatest();
      byId("draft").focus({ preventScroll: true });
    });
    scroller.addEventListener("scroll", () => {
      this.#drawButtons();
      if (scroller.scrollTop < 200 && this.#view?.before) this.#load("before");
      else if (distanceToEnd() < 200 && this.#view?.after) this.#load("after");
    });
  }

  /** At its end, or at the message `linked`. */
  open(place, linked) {
    this.#view = { place, linked, held: [], isLoaded: false, before: null, after: null };
    log.replaceChildren();
    const empty = place?.startsWith("room") ? tr("No messages yet. Mention a bot with @ and it will answer.") : tr("No messages yet. Say hello.");
    Object.assign(byId("nothing"), { textContent: place ? empty : tr("No room is open. Pick someone to write to."), hidden: Boolean(place) });
    this.#drawButtons();
    this.loadIfEmpty();
  }

  loadIfEmpty() {
    if (this.#view?.place && !this.#view.isLoaded) this.#load();
  }

  showLatest() {
    if (location.hash) history.replaceState(null, "", location.pathname + location.search);
    if (this.#view.after) this.open(this.#view.place);
    else scrollTo(scroller.scrollHeight);
  }

  /** `dropDraft` takes away the preview of this message, and says whether there was one. */
  receive(message, dropDraft = () => false) {
    const view = this.#view, wasFollowing = isFollowing();
    if (!view.isLoaded || view.after) return dropDraft(), view.isLoading && view.held.push(message);
    let wasPreviewed;
    keepingScroll(() => {
      this.#add([message]);
      wasPreviewed = dropDraft();
    });
    // An answer that is taller than the screen opens at its start, unless it was read as it grew.
    const article = articleOf(message.id);
    if (wasFollowing && !wasPreviewed && article?.offsetHeight > scroller.clientHeight) scrollTo(article.offsetTop);
    this.#drawButtons();
    this.markRead();
  }

  remove(ids) {
    keepingScroll(() => {
      for (const id of ids) {
        this.#deleted.add(id);
        if (articleOf(id)?.contains(document.activeElement)) scroller.focus();
        for (const shown of document.querySelectorAll(`article[data-id="${id}"], [data-answers="${id}"]`)) shown.remove();
      }
    }, !this.#view?.after);
    if (this.#view?.isLoaded) byId("nothing").hidden = log.childElementCount > 0;
  }

  removeChoices(ids) {
    for (const id of ids) this.#settled.add(id);
    keepingScroll(() => ids.map(articleOf).forEach(removeButtons), !this.#view?.after);
  }

  markStopped(ids) {
    keepingScroll(() => ids.map(articleOf).forEach((article) => article?.querySelector(".stopped") ?? article?.append(stoppedMark())));
  }

  markRead() {
    const view = this.#view, message_id = Number(log.lastElementChild?.dataset.id ?? 0);
    if (!view?.isLoaded || document.hidden || message_id === view.read) return;
    view.read = message_id;
    api("read", { ...fieldOf(view.place), message_id }).catch(() => {});
  }

  /** With no `side`, the first page. */
  async #load(side) {
    const view = this.#view, page = (query) => api(`messages?${view.place}${query}`);
    if (view.isLoading) return;
    [view.isLoading, log.ariaBusy] = [true, "true"];
    try {
      let older, newer;
      if (side === "before") older = await page(`&before=${view.before}`);
      else if (side === "after") newer = await page(`&after=${view.after}`);
      else if (view.linked) [older, newer] = await Promise.all([page(`&before=${view.linked}&limit=25`), page(`&after=${view.linked - 1}`)]);
      else older = await page("");
      if (view !== this.#view) return;
      if (older) view.before = older.next_before;
      if (newer) view.after = newer.next_after;
      view.isLoaded = true;
      const held = view.held.splice(0);
      keepingScroll(() => {
        this.#drawButtons();
        this.#add([...(older?.messages ?? []), ...(newer?.messages ?? []), ...(view.after ? [] : held)]);
      }, !side);
      if (!side && view.linked) this.#point(view.linked);
      this.#drawButtons();
      this.markRead();
    } catch (error) {
      if (view === this.#view) this.complain(error.message);
    } finally {
      [view.isLoading, log.ariaBusy] = [false, "false"];
    }
  }

  #point(id) {
    const article = articleOf(id);
    if (!article) return this.complain(tr("That message has been deleted."));
    article.classList.add("linked");
    article.tabIndex = -1;
    article.focus({ preventScroll: true });
    scrollTo(article.offsetTop - Math.max(scroller.clientHeight - article.offsetHeight, 0) / 2);
  }

  #drawButtons() {
    const { before, after } = this.#view ?? {};
    [byId("older").hidden, byId("newer").hidden, byId("drafts").hidden] = [!before, !after, Boolean(after)];
    byId("latest").hidden = !after && distanceToEnd() < 80;
  }

  /** In the order of ids, once each. */
  #add(messages) {
    for (const message of messages.filter(({ id }) => !this.#deleted.has(id))) {
      let previous = log.lastElementChild;
      while (previous && Number(previous.dataset.id) > message.id) previous = previous.previousElementSibling;
      if (Number(previous?.dataset.id) === message.id) continue;
      if (previous) previous.after(this.#article(message, previous));
      else log.prepend(this.#article(message));
    }
    byId("nothing").hidden = log.childElementCount > 0;
  }

  #article(message, previous) {
    const article = messageElement(message), header = article.querySelector("header");
    if (message.from_user_id === me && "canDelete" in byId("chat").dataset) {
      const button = element("button", { type: "button", className: "quiet delete" }, tr("Delete"));
      button.addEventListener("click", () => this.#askToDelete(message.id, wordsOf(article)));
      header.append(button);
    }
    const question = message.reply_to && articleOf(message.reply_to);
    // Right below its question, a reply needs no pointer to it.
    if (message.reply_to && !(question && question === previous)) {
      const said = question ? tr("Replying to {name}: {words}", { name: question.querySelector("strong").textContent, words: wordsOf(question) }) : tr("Replying to an earlier message");
      header.appendChild(element("span", { className: "answers" }, said)).dataset.answers = message.reply_to;
    }
    if (message.is_stopped) article.append(stoppedMark());
    if (message.choices?.length && !this.#settled.has(message.id)) article.append(choicesElement(message));
    // A post that asks for a decision is no answer. One that only offers to opt out is.
    const asksToDecide = message.is_settled || message.choices?.some(({ command }) => command !== "optout");
    if (message.is_bot && message.from_name && !asksToDecide) article.append(ratingElement(message, this.complain));
    return article;
  }

  #askToDelete(id, words) {
    byId("deleting-words").textContent = words;
    byId("delete").onclick = () => remove(`messages/${id}`).then(({ ids }) => this.remove(ids), (error) => this.complain(error.message));
    byId("deleting").onclose = () => (byId("deleting-words").textContent = "");
    byId("deleting").showModal();
  }
}
