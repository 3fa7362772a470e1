// The website widget: <script src=".../static/widget.js" data-bot="NAME" async></script>
// It is one file without imports, and keeps its styles in a shadow tree, apart from the page's.

(() => {
  const script = document.currentScript;
  const base = new URL(`../widget/${encodeURIComponent(script.dataset.bot)}/`, script.src);
  const STYLES = `
    :host { all: initial; --back: #fff; --soft: #eef0f5; --line: #c9cfdb; --text: #1b1f2a; --accent: #4353d0; --on: #fff; --bad: #b0232f; }
    @media (prefers-color-scheme: dark) { :host { --back: #1b1e27; --soft: #2a2f3d; --line: #454b5c; --text: #e7e9f0; --accent: #9aa7ff; --on: #12141a; --bad: #ff9aa2; } }
    * { box-sizing: border-box; }
    [hidden] { display: none !important; }
    button, textarea, section { font: 16px/1.45 system-ui, sans-serif; color: var(--text); }
    button { padding: .5em .9em; border: 0; border-radius: 8px; background: var(--accent); color: var(--on); cursor: pointer; }
    :focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
    #open, section { position: fixed; right: 16px; bottom: 16px; z-index: 2147483000; box-shadow: 0 4px 20px #0004; }
    #open { border-radius: 2em; padding: .7em 1.2em; }
    section { display: flex; flex-direction: column; width: 380px; height: min(580px, 100dvh - 32px); border: 1px solid var(--line); border-radius: 12px; background: var(--back); }
    header, form { display: flex; align-items: center; gap: .5em; padding: .6em .8em; }
    header { border-bottom: 1px solid var(--line); }
    h2 { flex: 1; margin: 0; font-size: 1em; overflow-wrap: anywhere; }
    #close { background: none; color: var(--text); }
    #log { display: flex; flex: 1; flex-direction: column; gap: .6em; padding: .8em; overflow-y: auto; outline-offset: -2px; }
    #log > div { flex: none; max-width: 92%; align-self: start; padding: .5em .75em; border-radius: 10px; background: var(--soft); overflow-wrap: anywhere; }
    #log > .guest { align-self: end; background: var(--accent); color: var(--on); white-space: pre-wrap; }
    #log > div > * { margin: .4em 0; }
    #log :is(pre, table) { display: block; overflow-x: auto; overflow-wrap: normal; font-size: .9em; }
    #log :is(ul, ol) { padding-left: 1.2em; }
    #log :is(h1, h2, h3) { font-size: 1em; }
    #log > footer { display: flex; gap: .2em; margin-top: -.4em; }
    footer button { padding: .25em .5em; border: 1px solid transparent; background: none; color: var(--text); font-size: 14px; }
    footer [aria-pressed="true"] { border-color: var(--accent); background: var(--soft); }
    a { color: var(--accent); }
    #back { align-self: center; border: 1px solid var(--line); background: none; color: var(--text); }
    #problem { margin: 0 .8em; color: var(--bad); }
    textarea { flex: 1; min-width: 0; max-height: 8em; padding: .5em; border: 1px solid var(--line); border-radius: 8px; background: var(--back); resize: none; field-sizing: content; }
    @media (max-width: 480px) { section { inset: 0; width: auto; height: 100dvh; border: 0; border-radius: 0; } }`;
  const MARKUP = `
    <button id="open" aria-expanded="false"></button>
    <section role="dialog" aria-labelledby="name" hidden>
      <header><h2 id="name"></h2><button id="close"></button></header>
      <div id="log" role="log" tabindex="0"></div>
      <button id="back" hidden></button>
      <p id="problem" role="alert"></p>
      <form><textarea rows="1" enterkeyhint="send"></textarea><button></button></form>
    </section>`;

  const random = () => [...crypto.getRandomValues(new Uint8Array(16))].map((n) => n.toString(16).padStart(2, "0")).join("");
  const host = document.createElement("div"), root = host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [new CSSStyleSheet()];
  root.adoptedStyleSheets[0].replaceSync(STYLES);
  root.innerHTML = MARKUP;
  const [opener, panel, log, problem, box] = ["#open", "section", "#log", "#problem", "textarea"].map((one) => root.querySelector(one));
  const storageKey = `botworker:${base}`;
  let visitor = random(), isAsking = false, unsent = null, translations = {};
  const tr = (message, values = {}) => (translations[message] ?? message).replace(/\{(\w+)\}/g, (_, name) => values[name]);

  // Another tab may have written first, so this is read again for each call.
  function recallVisitor() {
    try {
      visitor = localStorage.getItem(storageKey) ?? visitor;
    } catch {} // Without storage, the chat lasts as long as the page.
  }

  async function call(route, body) {
    recallVisitor();
    const options = { method: "POST", credentials: "omit", headers: { "Content-Type": "application/json" } };
    const response = await fetch(new URL(route, base), { ...options, body: JSON.stringify({ visitor, ...body }) });
    if (response.ok) return response;
    throw Object.assign(new Error((await response.json()).error), { isRefusal: true });
  }

  // The log follows its end, until the reader scrolls up by however little.
  let follows = true, lastTop = 0;
  function keepingScroll(change) {
    const gap = log.scrollHeight - log.scrollTop - log.clientHeight;
    if (gap < 2 || log.scrollTop !== lastTop) follows = gap < (log.scrollTop > lastTop ? 60 : 2);
    change();
    if (follows) log.scrollTop = log.scrollHeight;
    lastTop = log.scrollTop;
  }

  function bubble(text, className = "") {
    const made = Object.assign(document.createElement("div"), { className, textContent: text });
    keepingScroll(() => log.append(made));
    return made;
  }

  // The server renders this from Markdown, with HTML and images turned off.
  function fill(answer, html) {
    const wide = () => [...answer.querySelectorAll("pre, table")], scrolled = wide().map((one) => one.scrollLeft);
    keepingScroll(() => (answer.innerHTML = html || "…"));
    wide().forEach((one, n) => Object.assign(one, { tabIndex: 0, scrollLeft: scrolled[n] ?? 0 }));
    for (const link of answer.querySelectorAll("a")) {
      if (!/^(https?|mailto):/i.test(link.getAttribute("href"))) link.removeAttribute("href");
      Object.assign(link, { target: "_blank", rel: "noopener noreferrer nofollow" });
    }
  }

  function offerRating(answer, key, rating = null) {
    const buttons = [["up", "👍", tr("Helpful")], ["down", "👎", tr("Not helpful")]].map(([value, textContent, title]) =>
      Object.assign(document.createElement("button"), { value, textContent, title, ariaLabel: title, ariaPressed: String(value === rating) }));
    const footer = document.createElement("footer");
    footer.append(...buttons);
    footer.addEventListener("click", async ({ target }) => {
      if (!target.value) return;
      const next = target.value === rating ? null : target.value;
      try {
        await call("ratings", { key, rating: next });
        [rating, problem.textContent] = [next, ""];
        for (const button of buttons) button.ariaPressed = String(button.value === rating);
      } catch (error) {
        problem.textContent = error.isRefusal ? error.message : tr("Your rating was not saved. Please try again.");
      }
    });
    keepingScroll(() => answer.after(footer));
  }

  async function receive(response, answer) {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read();
      if (done) throw new Error("The connection was cut.");
      const lines = (rest + value).split("\n");
      rest = lines.pop();
      for (const { html, status, is_done, can_rate } of lines.map((line) => JSON.parse(line))) {
        if (html || is_done) fill(answer, html);
        else if (status) answer.textContent = status;
        if (is_done) return can_rate;
      }
    }
  }

  // A question that is sent again keeps its key, so it is neither posted nor paid for twice.
  async function ask(text, key) {
    const [question, answer] = [bubble(text, "guest"), bubble("…")];
    shown.add(key);
    log.scrollTop = log.scrollHeight;
    [isAsking, answer.ariaBusy, problem.textContent] = [true, "true", ""];
    try {
      if (await receive(await call("messages", { text, key }), answer)) offerRating(answer, key);
      unsent = null;
    } catch (error) {
      question.remove();
      answer.remove();
      unsent = { text, key };
      box.value = [text, box.value].filter(Boolean).join("\n");
      problem.textContent = error.isRefusal ? error.message : tr("The assistant cannot be reached. Your message is kept here, so that you can try again later.");
    }
    [isAsking, answer.ariaBusy] = [false, "false"];
    lookForNews();
  }

  // What this tab has not asked for: a person's answers, and what the guest wrote in another tab.
  const shown = new Set();
  let nextLook;
  function showNew(exchanges) {
    for (const { text, key, html, post, can_rate, rating } of exchanges) {
      if (shown.has(post ?? key) || (html === null && isAsking)) continue;
      shown.add(post ?? key);
      if (html === null) ask(text, key);
      else if (post) fill(bubble(""), html);
      else bubble(text, "guest"), fill(bubble(""), html);
      if (can_rate) offerRating(log.lastChild, key, rating);
      if (post && panel.hidden && host.isConnected) opener.textContent = tr("New message");
    }
  }

  async function lookForNews() {
    const news = document.hidden ? null : await call("history").then((response) => response.json()).catch(() => null);
    showNew(news?.exchanges ?? []);
    if (news) keepingScroll(() => Object.assign(root.querySelector("#back"), { textContent: news.hand_back_label, hidden: !news.hand_back_label }));
    clearTimeout(nextLook);
    if (news?.may_get_posts ?? true) nextLook = setTimeout(lookForNews, news ? 3000 : 10000);
  }

  function send(event) {
    event.preventDefault();
    const text = box.value.trim();
    if (!text) return;
    if (isAsking) return void (problem.textContent = tr("One moment, please: the last answer is still coming."));
    recallVisitor();
    try {
      localStorage.setItem(storageKey, visitor); // Only now, so that a mere reader leaves no trace.
    } catch {}
    box.value = "";
    ask(text, unsent?.text === text ? unsent.key : random());
  }

  function show(isOpen) {
    [panel.hidden, opener.hidden, opener.ariaExpanded] = [!isOpen, isOpen, String(isOpen)];
    opener.textContent = tr("Ask {name}", { name: root.querySelector("#name").textContent });
    (isOpen ? box : opener).focus();
    log.scrollTop = log.scrollHeight;
  }

  opener.addEventListener("click", () => show(true));
  root.querySelector("#close").addEventListener("click", () => show(false));
  root.querySelector("#back").addEventListener("click", async () => {
    problem.textContent = await call("handback").then(() => "", (error) => error.message);
    box.focus(); // This looks for news too.
  });
  root.querySelector("form").addEventListener("submit", send);
  panel.addEventListener("keydown", (event) => {
    event.stopPropagation(); // The page's own shortcuts must not take what is typed here.
    if (event.key === "Escape") show(false);
    if (event.key === "Enter" && event.target === box && !event.shiftKey && !event.isComposing) send(event);
  });

  call("history", { is_first: true }).then((response) => response.json()).then(({ name, greeting, exchanges, may_get_posts, language, texts }) => {
    [host.lang, translations] = [language, texts];
    [log.ariaLabel, box.ariaLabel, box.placeholder] = [tr("Messages"), tr("Message"), tr("Ask the AI assistant")];
    root.querySelector("#close").textContent = tr("Close");
    root.querySelector("form button").textContent = tr("Send");
    opener.textContent = tr("Ask {name}", { name });
    root.querySelector("#name").textContent = name;
    if (greeting) bubble(greeting);
    showNew(exchanges);
    document.body.append(host);
    if (may_get_posts) lookForNews();
    box.addEventListener("focus", () => isAsking || lookForNews());
    document.addEventListener("visibilitychange", () => document.hidden || panel.hidden || isAsking || lookForNews());
  }, (error) => console.warn(`botworker: ${script.dataset.bot} is not shown. ${error.isRefusal ? error.message : `Is ${location.origin} in its allowed_origins?`}`));
})();
