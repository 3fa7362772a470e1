// The buttons under a bot's message.

import { api } from "./api.js";
import { element } from "./elements.js";

export function ratingElement({ id, rating, rating_comment }, complain) {
  const comment = element("input", { ariaLabel: "What was wrong?", placeholder: "What was wrong? Admins will see this.", maxLength: 1000, value: rating_comment ?? "" });
  const form = element("form", { hidden: rating !== "down" || !rating_comment }, comment, element("button", {}, "Save comment"));
  const thanks = element("span", { className: "muted", role: "status" });
  const buttons = Object.entries({ up: "Helpful", down: "Not helpful" }).map(([value, label]) =>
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
    thanks.textContent = words ? "Thank you." : "";
    if (!form.hidden && !words) comment.focus();
  }

  for (const button of buttons) button.addEventListener("click", () => save(button.value === rating ? null : button.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save("down", comment.value);
  });
  return element("footer", { className: "rating" }, ...buttons, thanks, form);
}
