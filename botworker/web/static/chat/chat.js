import { api, drafts, fieldOf, me, placeOf, roomPlace, userPlace } from "./api.js";
import { choicesElement } from "./choices.js";
import { avatar, byId, element, messageElement } from "./elements.js";
import { Files } from "./files.js";
import { enableFinding } from "./finding.js";
import { completeMentions } from "./mentions.js";
import { Progress } from "./progress.js";
import { ratingElement } from "./rating.js";

const UNAVAILABLE = {
  off: ["off", "is switched off, and will not answer."],
  deleted: ["deleted", "has been deleted, and will not answer."],
  budget: ["out of budget", "is out of budget, and cannot answer just now."],
  handed_over: ["with a person", "has called a person from the team. They will see what you write, and answer here."],
  daily_limit: ["daily limit", "can answer you again at midnight UTC: you have reached your daily limit."],
};

const [log, scroller, draft] = ["log", "scroller", "draft"].map(byId);
let unread = new Map();
let lists = { rooms: [], online: [], offline: [] };
let view = null;
let lastEventId = "";
let isSending = false;

function complain(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

const users = () => [...lists.online, ...lists.offline, ...(view?.stranger ? [view.stranger] : [])];
const roomAt = (place) => lists.rooms.find((room) => roomPlace(room.id) === place);
const userAt = (place) => users().find((user) => userPlace(user.user_id) === place);
const nameOf = (place) => (roomAt(place) ? `# ${roomAt(place).name}` : (userAt(place)?.name ?? userAt(place)?.username));

async function refreshLists() {
  const [{ rooms }, online, dms, counts] = await Promise.all(["rooms", "online", "dms", "unread"].map((path) => api(path)));
  const here = new Set(online.users.map((user) => user.user_id));
  lists = { rooms, online: online.users, offline: dms.users.filter((user) => !here.has(user.user_id)) };
  unread = new Map(counts.map((one) => [placeOf(one), one.count]));
  unread.delete(view?.place);
  drawPlaces();
}

function markRead() {
  if (!view?.place || document.hidden || view.before === undefined) return;
  const message_id = Number(log.lastElementChild?.dataset.id ?? 0);
  if (message_id === view.read) return;
  view.read = message_id;
  api("read", { ...fieldOf(view.place), message_id }).catch(() => {});
}

function whyNotHere(room, user, name) {
  if (user?.unavailable) return `${name} ${UNAVAILABLE[user.unavailable][1]}`;
  if (!room?.ban) return "";
  const until = room.ban.until ? new Date(room.ban.until).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "an admin lifts the ban";
  return `You cannot post in this room until ${until}.${room.ban.reason ? ` The reason: ${room.ban.reason}` : ""}`;
}

function placeLink(place, icon, name, unavailable) {
  const link = element("a", { href: `/chat?${place}` }, icon, element("span", { className: "name" }, name));
  if (unavailable) link.append(element("span", { className: "state" }, UNAVAILABLE[unavailable][0]));
  if (place === view?.place) link.ariaCurrent = "true";
  if (unread.has(place)) {
    const label = element("span", { className: "unseen" }, " unread");
    link.append(element("span", { className: "badge" }, unread.get(place), label));
  }
  return element("li", {}, link);
}

function drawPlaces() {
  const focused = document.activeElement.closest("#places a")?.href;
  const userLink = ({ user_id, username, name, is_bot, unavailable }) =>
    placeLink(userPlace(user_id), avatar(username, is_bot), user_id === me ? `${username} (you)` : (name ?? username), unavailable);
  byId("rooms").replaceChildren(...lists.rooms.map((r) => placeLink(roomPlace(r.id), avatar("#"), r.name)));
  for (const id of ["online", "offline"]) byId(id).replaceChildren(...lists[id].map(userLink));
  byId("offline-heading").hidden = !lists.offline.length;
  [...byId("places").querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  byId("menu").textContent = unread.size ? `Chats (${unread.size})` : "Chats";

  const [room, user, name] = [roomAt(view?.place), userAt(view?.place), nameOf(view?.place) ?? "Chat"];
  byId("place-name").textContent = name;
  byId("place-about").textContent = room?.description ?? (user ? `Direct messages${user.name ? ` with @${user.username}` : ""}` : "");
  const remembering = (room ? lists.online : [user]).filter((one) => one?.has_threads && !one.unavailable).map((one) => one.name ?? one.username);
  const aboutThreads = room
    ? `${new Intl.ListFormat("en").format(remembering.slice(0, 3))}: mention it with what it needs to know, since it follows only its own conversation with you.`
    : "It remembers this conversation.";
  byId("about-bots").textContent = remembering.length ? `${aboutThreads} Write /chat help for its commands.` : "";
  const why = whyNotHere(room, user, name);
  Object.assign(byId("unavailable"), { textContent: why, hidden: !why });
  draft.placeholder = room || user ? `Message ${name}` : "";
}

const isAtTheEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;

/** Keeps still what the reader is looking at, or follows the end if they are there. */
function keepingScroll(change, isOlder = false) {
  const fromBottom = scroller.scrollHeight - scroller.scrollTop;
  const follows = isAtTheEnd();
  change();
  if (isOlder || follows) scroller.scrollTop = scroller.scrollHeight - (isOlder ? fromBottom : 0);
}

const progress = new Progress({
  isHere: (roomId, botId) => (roomId ? roomPlace(roomId) : userPlace(botId)) === view?.place,
  keepingScroll,
  nameOf: (id) => nameOf(userPlace(id)),
  stop: (turn_id) => api("stop", { turn_id }).then(() => draft.focus(), (error) => complain(error.message)),
});

const files = new Files({ place: () => view?.place, upload: (form) => api("attachments", form), complain });

function withExtras(message) {
  const article = messageElement(message);
  const question = message.reply_to && log.querySelector(`[data-id="${message.reply_to}"]`);
  // Right below its question, a reply needs no pointer to it.
  if (message.reply_to && question !== log.lastElementChild) {
    const said = question ? `${question.querySelector("strong").textContent}: ${question.querySelector(".body").textContent.slice(0, 200)}` : "an earlier message";
    article.querySelector("header").append(element("span", { className: "answers" }, `Replying to ${said}`));
  }
  if (message.choices?.length) article.append(choicesElement(message));
  else if (message.is_bot && message.from_name) article.append(ratingElement(message, complain));
  return article;
}

/** Adds in the order of ids, once each. */
function add(messages, isOlder = false) {
  const follows = !isOlder && isAtTheEnd();
  keepingScroll(() => {
    const newer = isOlder ? [...log.children] : [];
    for (const article of newer) article.remove();
    for (const message of messages) {
      let previous = log.lastElementChild;
      while (previous && Number(previous.dataset.id) > message.id) previous = previous.previousElementSibling;
      if (Number(previous?.dataset.id) === message.id) continue;
      if (previous) previous.after(withExtras(message));
      else log.prepend(withExtras(message));
    }
    log.append(...newer);
    byId("nothing").hidden = log.childElementCount > 0;
  }, isOlder);
  // An answer that is taller than the screen opens at its start.
  if (follows && log.lastElementChild?.offsetHeight > scroller.clientHeight) scroller.scrollTop = log.lastElementChild.offsetTop;
  byId("latest").hidden = isAtTheEnd();
  markRead();
}

/** `view.before` is undefined until the first page is in, and null after the last. */
async function loadPage() {
  const loading = view;
  if (!loading?.place || loading.isLoading || loading.before === null) return;
  loading.isLoading = true;
  log.ariaBusy = "true";
  try {
    const { place, before } = loading;
    const page = await api(`messages?${place}${before ? `&before=${before}` : ""}`);
    if (loading !== view) return;
    loading.before = page.next_before;
    byId("older").hidden = !page.next_before;
    add(page.messages, Boolean(before));
    const linked = !before && location.hash.match(/^#message-(\d+)$/)?.[1];
    if (linked) log.querySelector(`[data-id="${linked}"]`)?.scrollIntoView({ block: "center" });
  } catch (error) {
    if (loading === view) complain(error.message);
  } finally {
    loading.isLoading = false;
    log.ariaBusy = "false";
  }
}

/** `stranger` is someone who is in none of the lists yet. */
function openPlace(stranger) {
  const asked = location.search.match(/\b(room_id|to_user_id)=\d+/)?.[0];
  const place = asked ?? (lists.rooms.length ? roomPlace(lists.rooms[0].id) : null);
  view = { place, stranger };
  unread.delete(place);
  Object.assign(draft, { value: drafts.get(place).text, disabled: !place });
  log.replaceChildren();
  byId("older").hidden = true;
  byId("menu").ariaExpanded = "false";
  const hint = place?.startsWith("room") ? "Mention a bot with @ and it will answer." : "Say hello.";
  const textContent = place ? `No messages yet. ${hint}` : "No room is open. Pick someone to write to.";
  Object.assign(byId("nothing"), { textContent, hidden: Boolean(place) });
  complain("");
  drawPlaces();
  progress.draw();
  files.draw();
  if (matchMedia("(pointer: fine)").matches) draft.focus();
  loadPage();
}

function receive(message) {
  const place = placeOf(message);
  progress.replaceDraftWith(message);
  if (place === view?.place) return add([message]);
  if (message.from_user_id !== me) unread.set(place, (unread.get(place) ?? 0) + 1);
  if (byId("places").querySelector(`a[href="/chat?${place}"]`)) drawPlaces();
  else refreshLists().catch(() => {});
}

function connect() {
  const source = new EventSource(`/api/chat/stream?page_user=${me}&after=${lastEventId}`);
  const on = (name, handle) => source.addEventListener(name, (event) => {
    lastEventId = event.lastEventId;
    handle(JSON.parse(event.data));
  });
  on("ready", () => {
    byId("connection").hidden = true;
    progress.reset();
    keepFresh();
  });
  on("message", receive);
  on("draft", (text) => progress.showDraft(text));
  on("working", (list) => {
    progress.showWork(list);
    if (!list.length) keepFresh(); // That turn may have spent a bot's last money.
  });
  source.onerror = () => {
    byId("connection").hidden = false;
    api("unread").catch(() => {}); // If the login has ended, this leaves the page.
    // The browser retries a broken connection by itself, but not a refused one.
    if (source.readyState !== EventSource.CLOSED) return;
    keepFresh();
    setTimeout(connect, 2000);
  };
}

async function keepFresh() {
  try {
    await refreshLists();
  } catch {
    return; // The connection's badge says so, and this comes round again.
  }
  // History is read only once the stream has begun, so no message falls between them.
  if (!view && lastEventId) openPlace();
  else if (view?.before === undefined) loadPage();
}

async function send(event) {
  event.preventDefault();
  const body = draft.value;
  if (isSending || !view?.place || (!body.trim() && files.isEmpty)) return;
  const { place } = view, earlier = drafts.get(place);
  // The same text keeps its key, so that sending it again after a lost answer posts it only once.
  const key = earlier.sent === body ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  drafts.set(place, { text: body, sent: body, key });
  showSending(true);
  try {
    const { ids, sent } = await files.ready();
    const message = await api("messages", { ...fieldOf(place), body, attachments: ids }, key);
    sent();
    const { text } = drafts.get(place);
    drafts.set(place, { text: text.startsWith(body) ? text.slice(body.length) : text });
    if (place !== view.place) return;
    draft.value = drafts.get(place).text;
    complain("");
    add([message]);
    scroller.scrollTop = scroller.scrollHeight;
  } catch (error) {
    complain(error.message);
  } finally {
    showSending(false);
  }
}

function showSending(is) {
  isSending = is;
  Object.assign(byId("send"), { textContent: is ? "Sending…" : "Send", ariaDisabled: String(is) });
}

function goTo(link) {
  history.pushState(null, "", link.href);
  const [, username] = link.textContent.match(/Write to (.*)/) ?? [];
  openPlace(username && { user_id: Number(link.href.split("=").pop()), username });
}

enableFinding({ nameOf, open: goTo });
draft.addEventListener("input", () => drafts.set(view.place, { ...drafts.get(view.place), text: draft.value }));
byId("latest").addEventListener("click", () => {
  scroller.scrollTop = scroller.scrollHeight;
  draft.focus({ preventScroll: true });
});
scroller.addEventListener("scroll", () => (byId("latest").hidden = isAtTheEnd()));
document.addEventListener("visibilitychange", () => document.hidden || keepFresh().then(markRead));
completeMentions(draft, byId("mentions"), () => users().filter((user) => user.user_id !== me));
draft.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !event.defaultPrevented) send(event);
});
byId("composer").addEventListener("submit", send);
byId("older").addEventListener("click", loadPage);
scroller.addEventListener("scroll", () => scroller.scrollTop < 200 && view?.before && loadPage());
byId("menu").addEventListener("click", ({ target }) => {
  target.ariaExpanded = String(target.ariaExpanded !== "true");
  if (target.ariaExpanded === "true") byId("places").querySelector("a")?.focus();
});
byId("places").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || !view || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(link);
});
addEventListener("popstate", () => view && openPlace());
setInterval(keepFresh, 15000);
connect();
