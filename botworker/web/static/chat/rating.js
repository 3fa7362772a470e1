// The buttons under a bot's message.

import { api } from "./api.js";
import { element } from "./elements.js";
import { tr } from "./texts.js";

export function ratingElement({ id, rating, rating_comment }, complain) {
  const comment = element("input", { ariaLabel: tr("What was wrong?"), placeholder: tr("What was wrong? Admins will see this."), maxLength: 1000, value: rating_comment ?? "" });
  const form = element("form", { hidden: rating !== "down" || !rating_comment }, comment, element("button", {}, tr("Save comment")));
  const thanks = element("span", { className: "muted", role: "status" });
  const buttons = Object.entries({ up: tr("Helpful"), down: tr("Not helpful") }).map(([value, label]) =>
    element("button", { type: "button", className: "quiet", value, ariaPressed: String(value === rating) }, label));

  async function save(next, words = "") {
    try {
      await api("ratings", { message_id: id, rating: next, comment: words });
    } catch (error) {
      return complain(error.message);
    }
    rating = next;
    for (const button of buttons) button.ariaPressed = String(button.value === rating);
    [form.hidden, comment.value] = [rating !== "down", words];
    thanks.textContent = words ? tr("Thank you.") : "";
    if (!form.hidden && !words) comment.focus();
  }

  for (const button of buttons) button.addEventListener("click", () => save(button.value === rating ? null : button.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save("down", comment.value);
  });
  return element("footer", { className: "rating" }, ...buttons, thanks, form);
}
