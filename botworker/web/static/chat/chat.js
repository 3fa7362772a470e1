import { avatar, byId, element, messageElement } from "./elements.js";
import { Files } from "./files.js";
import { completeMentions } from "./mentions.js";
import { Progress } from "./progress.js";

const UNAVAILABLE = {
  off: ["off", "is switched off, and will not answer."],
  deleted: ["deleted", "has been deleted, and will not answer."],
  budget: ["out of budget", "is out of budget, and cannot answer just now."],
  handed_over: ["with a person", "has called a person from the team. They will see what you write, and answer here."],
  daily_limit: ["daily limit", "can answer you again at midnight UTC: you have reached your daily limit."],
};

// A place is written as the API's query: "room_id=1" or "to_user_id=2".
const me = Number(byId("chat").dataset.userId);
const [log, scroller, draft] = ["log", "scroller", "draft"].map(byId);
const unread = new Map();
const drafts = new Map();
let lists = { rooms: [], online: [], offline: [] };
let view = null;
let lastEventId = "";
let isSending = false;

async function api(path, body) {
  const csrf = document.querySelector("meta[name=csrf]").content;
  const isForm = body instanceof FormData;
  const headers = { "X-CSRF-Token": csrf, ...(isForm ? {} : { "Content-Type": "application/json" }) };
  const options = body && { method: "POST", headers, body: isForm ? body : JSON.stringify(body) };
  const response = await fetch(`/api/chat/${path}`, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401 && !draft.value) location.reload(); // To the login form.
  if (response.status === 401) throw new Error("You are logged out. Copy your text, then reload.");
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw new Error(answer.problems?.body ?? answer.problems?.file ?? answer.error ?? `The server answered ${response.status}.`);
}

function complain(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

const users = () => [...lists.online, ...lists.offline];
const userPlace = (id) => `to_user_id=${id}`;
const roomPlace = (id) => `room_id=${id}`;
const placeOf = ({ room_id, from_user_id, to_user_id }) =>
  room_id ? roomPlace(room_id) : userPlace(from_user_id === me ? to_user_id : from_user_id);

async function refreshLists() {
  const [{ rooms }, online, dms] = await Promise.all(["rooms", "online", "dms"].map((path) => api(path)));
  const here = new Set(online.users.map((user) => user.user_id));
  lists = { rooms, online: online.users, offline: dms.users.filter((user) => !here.has(user.user_id)) };
  drawPlaces();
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
  const userLink = ({ user_id, username, is_bot, unavailable }) =>
    placeLink(userPlace(user_id), avatar(username, is_bot), user_id === me ? `${username} (you)` : username, unavailable);
  byId("rooms").replaceChildren(...lists.rooms.map((r) => placeLink(roomPlace(r.id), avatar("#"), r.name)));
  for (const id of ["online", "offline"]) byId(id).replaceChildren(...lists[id].map(userLink));
  byId("offline-heading").hidden = !lists.offline.length;
  [...byId("places").querySelectorAll("a")].find((link) => link.href === focused)?.focus();
  byId("menu").textContent = unread.size ? `Chats (${unread.size})` : "Chats";

  const room = lists.rooms.find((r) => roomPlace(r.id) === view?.place);
  const user = users().find((u) => userPlace(u.user_id) === view?.place);
  const name = room ? `# ${room.name}` : (user?.username ?? "Chat");
  byId("place-name").textContent = name;
  byId("place-about").textContent = room?.description ?? (user ? "Direct messages" : "");
  const why = user?.unavailable ? `${name} ${UNAVAILABLE[user.unavailable][1]}` : "";
  Object.assign(byId("unavailable"), { textContent: why, hidden: !why });
  draft.placeholder = room || user ? `Message ${name}` : "";
}

/** Keeps still what the reader is looking at, or follows the end if they are there. */
function keepingScroll(change, isOlder = false) {
  const fromBottom = scroller.scrollHeight - scroller.scrollTop;
  const follows = fromBottom - scroller.clientHeight < 80;
  change();
  if (isOlder || follows) scroller.scrollTop = scroller.scrollHeight - (isOlder ? fromBottom : 0);
}

const progress = new Progress({
  isHere: (roomId, botId) => (roomId ? roomPlace(roomId) : userPlace(botId)) === view?.place,
  keepingScroll,
  stop: (turn_id) => api("stop", { turn_id }).then(() => draft.focus(), (error) => complain(error.message)),
});

const files = new Files({ place: () => view?.place, upload: (form) => api("attachments", form), complain });

/** Adds in the order of ids, once each. */
function add(messages, isOlder = false) {
  keepingScroll(() => {
    for (const message of messages) {
      let previous = log.lastElementChild;
      while (previous && Number(previous.dataset.id) > message.id) previous = previous.previousElementSibling;
      if (Number(previous?.dataset.id) === message.id) continue;
      if (previous) previous.after(messageElement(message));
      else log.prepend(messageElement(message));
    }
    byId("nothing").hidden = log.childElementCount > 0;
  }, isOlder);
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
  } catch (error) {
    if (loading === view) complain(error.message);
  } finally {
    loading.isLoading = false;
    log.ariaBusy = "false";
  }
}

function openPlace() {
  const asked = location.search.match(/\b(room_id|to_user_id)=\d+/)?.[0];
  const place = asked ?? (lists.rooms.length ? roomPlace(lists.rooms[0].id) : null);
  drafts.set(view?.place, draft.value);
  view = { place };
  unread.delete(place);
  Object.assign(draft, { value: drafts.get(place) ?? "", disabled: !place });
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
  const source = new EventSource(`/api/chat/stream?after=${lastEventId}`);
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
  const { place } = view;
  const [field, id] = place.split("=");
  isSending = true;
  try {
    const { ids, sent } = await files.ready();
    const message = await api("messages", { [field]: Number(id), body, attachments: ids });
    sent();
    drafts.delete(place);
    if (place !== view.place) return;
    if (draft.value.startsWith(body)) draft.value = draft.value.slice(body.length);
    complain("");
    add([message]);
    scroller.scrollTop = scroller.scrollHeight;
  } catch (error) {
    complain(error.message);
  } finally {
    isSending = false;
  }
}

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
  history.pushState(null, "", link.href);
  openPlace();
});
addEventListener("popstate", () => view && openPlace());
setInterval(keepFresh, 15000);
connect();
