// Adding, removing and reordering steps and schedules.

let ids = 0;

export function labelFields(root) {
  for (const field of root.querySelectorAll(".field")) {
    const control = field.querySelector("[name]");
    if (!control) continue;
    control.id = `control-${++ids}`;
    field.querySelector(":scope > label")?.setAttribute("for", control.id);
    const hint = field.querySelector(".hint");
    if (hint) control.setAttribute("aria-describedby", (hint.id = `${control.id}-hint`));
  }
}

export function manageList(list) {
  const rows = list.querySelector("ol");
  let dragged = null;

  // A name holds its row's position, as do the paths in the server's errors.
  function changed(announcement) {
    [...rows.children].forEach((row, index) => {
      const old = row.dataset.path, path = `${list.dataset.path}.${index}`;
      for (const element of [row, ...row.querySelectorAll("[name], [data-path]")]) {
        if (element.name) element.name = element.name.replace(old, path);
        else element.dataset.path = element.dataset.path.replace(old, path);
      }
    });
    document.getElementById("announcer").textContent = announcement;
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function move(row, other) {
    if (!other || other === row) return;
    const isBelow = row.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;
    other[isBelow ? "after" : "before"](row);
    changed(`Moved to position ${[...rows.children].indexOf(row) + 1} of ${rows.children.length}`);
  }

  list.addEventListener("click", ({ target }) => {
    const row = target.closest("li");
    if (target.matches("[data-add]")) {
      const choice = list.querySelector(":scope > .row > select")?.selectedIndex ?? 0;
      rows.append(list.querySelectorAll("template")[choice].content.cloneNode(true));
      labelFields(rows.lastElementChild);
      changed("Added");
      rows.lastElementChild.querySelector(".field [name]").focus();
    } else if (target.matches("[data-remove]")) {
      row.remove();
      changed("Removed");
      list.querySelector("[data-add]").focus();
    } else if (target.matches("[data-move]")) {
      move(row, target.dataset.move === "up" ? row.previousElementSibling : row.nextElementSibling);
      target.focus();
    }
  });

  const mark = (target) => {
    for (const row of rows.children) row.classList.toggle("target", row === target);
  };
  rows.addEventListener("dragstart", (event) => {
    if (!event.target.matches?.(".grip")) return;
    dragged = event.target.closest("li");
    event.dataTransfer.setData("application/x-step", "step");
    event.dataTransfer.setDragImage(dragged, 20, 20);
  });
  rows.addEventListener("dragover", (event) => {
    if (!dragged) return;
    event.preventDefault();
    mark(event.target.closest("li"));
  });
  rows.addEventListener("drop", (event) => {
    if (!dragged) return;
    event.preventDefault();
    move(dragged, event.target.closest("li"));
  });
  rows.addEventListener("dragend", () => mark((dragged = null)));
}
