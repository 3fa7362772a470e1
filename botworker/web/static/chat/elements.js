import { language, tr } from "./texts.js";

export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, never HTML. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function avatar(name, isBot) {
  if (isBot) return element("img", { className: "avatar", src: "/static/robot.svg", alt: tr("Bot") });
  const initial = [...name][0]?.toUpperCase() ?? "";
  return element("span", { className: "avatar", ariaHidden: "true" }, initial);
}

function fileElement({ id, name, media_type, size, is_kept }) {
  const href = `/api/chat/attachments/${id}`;
  if (!is_kept) return element("span", { className: "chip muted" }, tr("{name} (no longer kept)", { name }));
  if (!media_type.startsWith("image/")) return element("a", { className: "chip", href }, `${name} (${Math.ceil(size / 1000).toLocaleString(language)} kB)`);
  return element("a", { href, target: "_blank" }, element("img", { src: href, alt: name }));
}

/** Makes links of the addresses in plain text, without the punctuation that ends a sentence. */
function linkAddresses(body) {
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT), texts = [];
  while (walker.nextNode()) if (!walker.currentNode.parentElement.closest("a, code")) texts.push(walker.currentNode);
  for (const text of texts) {
    const pieces = text.data.split(/(https?:\/\/(?:[^\s<>()"]|\([^\s<>()]*\))*(?:[\w/=#-]|\([^\s<>()]*\)))/);
    if (pieces.length > 1) text.replaceWith(...pieces.map((piece, n) => (n % 2 ? element("a", { href: piece }, piece) : piece)));
  }
}

export function messageElement(message) {
  // The server renders this from Markdown, with HTML and images turned off.
  const body = element("div", { className: "body", innerHTML: message.markup_html });
  linkAddresses(body);
  for (const wide of body.querySelectorAll("pre, table")) wide.tabIndex = 0; // So that keys can scroll it.
  for (const link of body.querySelectorAll("a")) {
    if (!["http:", "https:", "mailto:"].includes(link.protocol)) link.removeAttribute("href");
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer nofollow", title: link.href });
  }
  if (message.attachments?.length) body.append(element("div", { className: "files" }, ...message.attachments.map(fileElement)));
  const header = element("header", {}, element("strong", {}, message.from_name ?? message.from_username));
  const handle = message.from_name === null && message.is_bot ? tr("deleted bot") : `@${message.from_username}`;
  if (message.is_bot && message.from_name !== message.from_username && "from_name" in message) header.append(element("span", { className: "when" }, handle));
  if (message.created_at) {
    const sent = new Date(message.created_at);
    const isToday = sent.toDateString() === new Date().toDateString();
    const shown = sent.toLocaleString(language, { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
    header.append(element("time", { dateTime: message.created_at }, shown));
  }
  const icon = avatar(message.from_username, message.is_bot);
  const article = element("article", { className: "message" }, icon, header, body);
  if (message.id) article.dataset.id = message.id;
  return article;
}
