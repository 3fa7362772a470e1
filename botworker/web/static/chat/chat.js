import { api, drafts, fieldOf, me, placeOf, roomPlace, userPlace } from "./api.js";
import { Conversation } from "./conversation.js";
import { avatar, byId, element } from "./elements.js";
import { Files } from "./files.js";
import { enableFinding } from "./finding.js";
import { completeMentions } from "./mentions.js";
import { Progress } from "./progress.js";
import { keepingScroll } from "./scrolling.js";
import { language, tr } from "./texts.js";

const UNAVAILABLE = {
  off: [tr("off"), (name) => tr("{name} is switched off, and will not answer.", { name })],
  deleted: [tr("deleted"), (name) => tr("{name} has been deleted, and will not answer.", { name })],
  budget: [tr("out of budget"), (name) => tr("{name} is out of budget, and cannot answer just now.", { name })],
  handed_over: [tr("with a person"), (name) => tr("{name} has called a person from the team. They will see what you write, and answer here.", { name })],
  daily_limit: [tr("daily limit"), (name) => tr("{name} can answer you again at midnight UTC: you have reached your daily limit.", { name })],
};

const draft = byId("draft");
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

function whyNotHere(room, user, name) {
  if (user?.unavailable) return UNAVAILABLE[user.unavailable][1](name);
  if (!room?.ban) return "";
  const until = room.ban.until && new Date(room.ban.until).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
  const ban = until ? tr("You cannot post in this room until {until}.", { until }) : tr("You cannot post in this room until an admin lifts the ban.");
  return [ban, room.ban.reason && tr("The reason: {reason}", { reason: room.ban.reason })].filter(Boolean).join(" ");
}

function aboutThreads(room, user) {
  const bot = (room ? lists.online : [user]).find((one) => one?.has_threads && !one.unavailable);
  if (!bot) return "";
  if (!room) return tr("It remembers this conversation. Write /chat help for its commands.");
  return tr("{name} follows only its own conversation with you, so mention it with what it needs to know. Write @{username} /chat help for its commands.", { name: bot.name ?? bot.username, username: bot.username });
}

function placeLink(place, icon, name, unavailable) {
  const link = element("a", { href: `/chat?${place}` }, icon, element("span", { className: "name" }, name));
  if (unavailable) link.append(element("span", { className: "state" }, UNAVAILABLE[unavailable][0]));
  if (place === view?.place) link.ariaCurrent = "true";
  if (unread.has(place)) {
    const label = element("span", { className: "unseen" }, " " + tr("unread"));
    link.append(element("span", { className: "badge" }, unread.get(place), label));
  }
  return element("li", {}, link);
}

function drawPlaces() {
  const focused = document.activeElement.closest("#places a")?.href;
  const userLink = ({ user_id, username, name, is_bot, unavailable }) =>
    placeLink(userPlace(user_id), avatar(username, is_bot), user_id === me ? tr("{name} (you)", { name: username }) : (name ?? username), unavailable);
  byId("rooms").replaceChildren(...lists.rooms.map((r) => placeLink(roomPlace(r.id), avatar("#"), r.name)));
  for (const id of ["online", "offline"]) byId(id).replaceChildren(...lists[id].map(userLink));
  byId("offline-heading").hidden = !lists.offline.length;
  [...byId("places").querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  byId("menu").textContent = unread.size ? `${tr("Chats")} (${unread.size})` : tr("Chats");

  const [room, user, name] = [roomAt(view?.place), userAt(view?.place), nameOf(view?.place) ?? tr("Chat")];
  byId("place-name").textContent = name;
  const about = user?.name ? tr("Direct messages with @{name}", { name: user.username }) : tr("Direct messages");
  byId("place-about").textContent = room?.description ?? (user ? about : "");
  byId("about-bots").textContent = aboutThreads(room, user);
  const why = whyNotHere(room, user, name);
  Object.assign(byId("unavailable"), { textContent: why, hidden: !why });
  draft.placeholder = room || user ? tr("Message {name}", { name }) : "";
}

const conversation = new Conversation({ complain });

const progress = new Progress({
  isHere: (roomId, botId) => (roomId ? roomPlace(roomId) : userPlace(botId)) === view?.place,
  keepingScroll,
  nameOf: (id) => nameOf(userPlace(id)),
  stop: (turn_id) => api("stop", { turn_id }).then(() => draft.focus(), (error) => complain(error.message)),
});

const files = new Files({ place: () => view?.place, upload: (form) => api("attachments", form), complain });

/** `stranger` is someone who is in none of the lists yet. */
function openPlace(stranger) {
  const asked = location.search.match(/\b(room_id|to_user_id)=\d+/)?.[0];
  const place = asked ?? (lists.rooms.length ? roomPlace(lists.rooms[0].id) : null);
  view = { place, stranger };
  unread.delete(place);
  Object.assign(draft, { value: drafts.get(place).text, disabled: !place });
  byId("menu").ariaExpanded = "false";
  complain("");
  drawPlaces();
  progress.draw();
  files.draw();
  const linked = Number(location.hash.match(/^#message-(\d{1,9})$/)?.[1]);
  if (!linked && matchMedia("(pointer: fine)").matches) draft.focus();
  conversation.open(place, linked);
}

function receive(message) {
  const place = placeOf(message);
  if (place === view?.place) return conversation.receive(message, () => progress.replaceDraftWith(message));
  progress.replaceDraftWith(message);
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
  on("deleted", ({ ids }) => conversation.remove(ids));
  on("stopped", ({ ids }) => conversation.markStopped(ids));
  on("settled", ({ ids }) => conversation.removeChoices(ids));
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
  else conversation.loadIfEmpty();
}

async function send(event) {
  event.preventDefault();
  const body = draft.value;
  if (isSending || !view?.place || (!body.trim() && files.isEmpty)) return;
  const { place } = view, earlier = drafts.get(place);
  // The same text keeps its key, so that sending it again after a lost answer posts it only once.
  const key = earlier.sent === body ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  drafts.change(place, { text: body, sent: body, key });
  showSending(true);
  try {
    const message = await files.sendWith((attachments) =>
      body.trim() || attachments.length ? api("messages", { ...fieldOf(place), body, attachments }, key) : null);
    if (!message) return;
    const { text } = drafts.get(place);
    drafts.change(place, { text: text.startsWith(body) ? text.slice(body.length) : text, sent: undefined });
    if (place !== view.place) return;
    draft.value = drafts.get(place).text;
    complain("");
    conversation.receive(message);
    conversation.showLatest();
  } catch (error) {
    complain(error.message);
  } finally {
    showSending(false);
  }
}

function showSending(is) {
  isSending = is;
  Object.assign(byId("send"), { textContent: is ? tr("Sending…") : tr("Send"), ariaDisabled: String(is) });
}

function goTo(link) {
  history.pushState(null, "", link.href);
  const { username } = link.dataset;
  openPlace(username && { user_id: Number(link.href.split("=").pop()), username });
}

enableFinding({ nameOf, open: goTo });
draft.addEventListener("input", () => drafts.change(view.place, { text: draft.value }));
document.addEventListener("visibilitychange", () => document.hidden || keepFresh().then(() => conversation.markRead()));
completeMentions(draft, byId("mentions"), () => users().filter((user) => user.user_id !== me));
draft.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && !event.defaultPrevented) send(event);
});
byId("composer").addEventListener("submit", send);
byId("places").addEventListener("keydown", ({ key }) => {
  if (key !== "Escape" || byId("menu").ariaExpanded !== "true") return;
  byId("menu").ariaExpanded = "false";
  byId("menu").focus();
});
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
