import { avatar, element } from "./elements.js";

/** Completes @names in a textarea. A key that it uses has its default prevented. */
export function completeMentions(box, list, knownUsers) {
  let matches = [];
  let chosen = 0;
  const typed = () => box.value.slice(0, box.selectionStart).match(/(?<![\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{N}_])[@＠]([^\s@]*)$/u)?.[1];

  function show(users, index = 0) {
    [matches, chosen] = [users, index];
    list.hidden = !users.length;
    list.replaceChildren(...users.map((user, i) => {
      const properties = { id: `mention-${i}`, role: "option", ariaSelected: String(i === index) };
      const option = element("li", properties, avatar(user.username, user.is_bot), user.name ? `${user.name} (@${user.username})` : user.username);
      option.addEventListener("mousedown", (event) => {
        event.preventDefault(); // Keeps the focus in the box.
        accept(user);
      });
      return option;
    }));
    if (users.length) box.setAttribute("aria-activedescendant", `mention-${index}`);
    else box.removeAttribute("aria-activedescendant");
  }

  function accept(user) {
    const end = box.selectionStart;
    box.setRangeText(`${user.username} `, end - typed().length, end, "end");
    box.dispatchEvent(new Event("input")); // This closes the list, and keeps the draft.
  }

  box.addEventListener("input", () => {
    const start = typed()?.toLowerCase();
    const fits = (user) => start !== undefined && [user.username, user.name].some((name) => name?.toLowerCase().startsWith(start));
    show(knownUsers().filter(fits).slice(0, 8));
  });
  box.addEventListener("blur", () => show([]));
  box.addEventListener("keydown", (event) => {
    if (!matches.length || event.isComposing || event.shiftKey) return;
    if (typed() === undefined) return show([]);
    const step = { ArrowDown: 1, ArrowUp: matches.length - 1 }[event.key];
    if (step !== undefined) show(matches, (chosen + step) % matches.length);
    else if (event.key === "Enter" || event.key === "Tab") accept(matches[chosen]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
}
