// Says under each ticked tool whose yes it needs, by the same rule as `granted` in tools/catalog.py.

const WORDS = { none: "Runs without a yes", member: "The asker confirms", moderator: "Needs a moderator" };
const RULES = Object.keys(WORDS);

export function showApprovalRules(section) {
  const defaults = JSON.parse(section.querySelector("[data-rules]")?.dataset.rules ?? "{}");

  function show() {
    const entries = [...section.querySelectorAll(".tool")].map((row) => {
      const box = row.querySelector("[name=tools]"), name = box.value.toLowerCase().replace(/\.\*$/, "");
      const covers = (id) => box.checked && `${id.toLowerCase()}.`.startsWith(`${name}.`);
      return { row, name, covers, rule: row.querySelector("select").value.split(" ")[0] };
    });
    const narrowestFirst = entries.filter(({ rule }) => rule)
      .sort((a, b) => b.name.length - a.name.length || RULES.indexOf(b.rule) - RULES.indexOf(a.rule));
    const ruleOf = (id) => narrowestFirst.find(({ covers }) => covers(id))?.rule ?? defaults[id];
    for (const { row, covers } of entries) {
      const ids = Object.keys(defaults).filter(covers);
      const used = RULES.filter((rule) => ids.some((id) => ruleOf(id) === rule));
      const named = (rule) => (used.length > 1 ? `: ${ids.filter((id) => ruleOf(id) === rule).join(", ")}` : "");
      row.querySelector(".rule").textContent = used.map((rule) => `${WORDS[rule]}${named(rule)}.`).join(" ");
    }
  }
  section.addEventListener("change", show);
  show();
}
