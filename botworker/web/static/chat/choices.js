// The buttons that a bot's post offers. Only whoever presses one sees the answer.

import { api } from "./api.js";
import { element } from "./elements.js";

export function choicesElement({ id, choices }) {
  const answer = element("span", { role: "status", tabIndex: -1 });
  const buttons = choices.map(({ label, command, subject }) => {
    const button = element("button", { type: "button" }, label);
    button.addEventListener("click", async () => {
      for (const one of buttons) one.disabled = true;
      answer.textContent = await api("choices", { message_id: id, command, subject }).then((pressed) => pressed.answer, (error) => error.message);
      answer.textContent = answer.textContent.replaceAll("`", ""); // It is shown as plain text.
      for (const one of buttons) one.disabled = false;
      (button.isConnected ? button : answer).focus();
      answer.scrollIntoView({ block: "nearest" }); // On a phone it wraps below the buttons.
    });
    return button;
  });
  return element("footer", { className: "choices" }, ...buttons, answer);
}

/** The answer to a press stays, and takes the focus from a button that has it. */
export function removeButtons(article) {
  for (const button of article?.querySelectorAll(".choices button") ?? []) {
    if (button === document.activeElement) article.querySelector(".choices > span").focus();
    button.remove();
  }
}
