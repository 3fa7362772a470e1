// The page's translations. English has none: the text in the code is what is shown.

const texts = new Map(Object.entries(JSON.parse(document.getElementById("texts").textContent)));
const filled = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** For dates and lists. On an English page, the browser's own habits hold. */
export const language = document.documentElement.lang === "en" ? undefined : document.documentElement.lang;

export const tr = (message, values = {}) => filled(texts.get(message) ?? message, values);

/** The form that goes with `count`, which is also the placeholder {count}. */
export const trn = (one, many, count, values = {}) => {
  const { forms, rule } = texts.get(one) ?? {};
  const form = forms?.[rule[count < 200 ? count : 100 + (count % 100)]];
  return filled(form ?? (count === 1 ? one : many), { count, ...values });
};
