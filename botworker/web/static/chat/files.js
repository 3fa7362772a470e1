// The files that go with the next message: picked, pasted or dropped, and uploaded at once.

import { drafts } from "./api.js";
import { byId, element } from "./elements.js";
import { tr } from "./texts.js";

const MAX_FILES = 4, MAX_BYTES = 10_000_000;

export class Files {
  #byPlace = new Map();

  /** `place` gives the open place. `upload` takes a form, and gives the stored file. */
  constructor({ place, upload, complain }) {
    Object.assign(this, { place, upload, complain });
    const picker = byId("picker"), talk = document.querySelector(".talk");
    byId("attach").addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      this.#add([...picker.files]);
      picker.value = "";
    });
    byId("draft").addEventListener("paste", (event) => {
      // An office program puts a picture of the copied text beside the text itself.
      if (event.clipboardData.files.length && !event.clipboardData.getData("text/plain")) {
        event.preventDefault();
        this.#add([...event.clipboardData.files]);
      }
    });
    talk.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
    talk.addEventListener("drop", (event) => {
      if (!event.dataTransfer.files.length) return;
      event.preventDefault();
      this.#add([...event.dataTransfer.files]);
    });
  }

  get #here() {
    const place = this.place();
    if (!this.#byPlace.has(place)) this.#byPlace.set(place, this.#keptFor(place));
    return this.#byPlace.get(place);
  }

  get isEmpty() {
    return !this.#here.size;
  }

  /** Waits for the uploads, and calls `send` with the ids of those still listed. If one fails, it gives null. */
  async sendWith(send) {
    const list = this.#here, failures = list.failures;
    while ([...list].some((file) => !file.id) && list.failures === failures) await new Promise((wake) => (list.onChange = wake));
    if (list.failures !== failures) return null;
    for (const file of list) file.isLeaving = true;
    this.draw();
    try {
      const message = await send([...list].map((file) => file.id));
      for (const file of list) if (message?.attachments.some(({ id }) => id === file.id)) list.delete(file);
      return message;
    } finally {
      for (const file of list) file.isLeaving = false;
      this.#changed(list);
    }
  }

  draw() {
    const list = this.#here, focused = document.activeElement.closest("#files button")?.ariaLabel;
    byId("files").replaceChildren(...[...list].map((file) => {
      // Once the message is on its way, it is too late to take a file off it.
      const remove = element("button", { type: "button", className: "quiet", ariaLabel: tr("Remove {name}", { name: file.name }), disabled: Boolean(file.isLeaving) }, "×");
      remove.addEventListener("click", () => {
        list.delete(file);
        byId("draft").focus();
        this.#changed(list);
      });
      return element("li", { className: "chip" }, file.id ? file.name : tr("{name} (uploading…)", { name: file.name }), remove);
    }));
    [...byId("files").querySelectorAll("button")].find((button) => button.ariaLabel === focused)?.focus();
  }

  /** What was attached before a reload. An upload that it cut off is lost. */
  #keptFor(place) {
    const files = drafts.get(place).files ?? [];
    for (const { name } of files.filter((file) => !file.id)) this.#refuse(tr("{name} was not uploaded in full. Attach it again.", { name }));
    drafts.change(place, { files: files.filter((file) => file.id) });
    return Object.assign(new Set(files.filter((file) => file.id)), { place, failures: 0 });
  }

  #changed(list) {
    drafts.change(list.place, { files: [...list].map(({ id, name }) => ({ id, name })) });
    list.onChange?.();
    this.draw();
  }

  /** Each file gets a line of its own. */
  #refuse(sentence) {
    this.complain([byId("problem").textContent, sentence].filter(Boolean).join("\n"));
  }

  #add(picked) {
    if (!this.place()) return;
    const list = this.#here;
    this.complain("");
    for (const one of picked) {
      if (one.size > MAX_BYTES) this.#refuse(tr("{name} cannot be attached: it is larger than 10 MB.", { name: one.name }));
      else if (list.size >= MAX_FILES) this.#refuse(tr("{name} cannot be attached: a message can have at most {most} files.", { name: one.name, most: MAX_FILES }));
      else list.add(this.#uploading(one, list));
    }
    this.#changed(list);
    byId("draft").focus();
  }

  #uploading(picked, list) {
    const form = new FormData(), file = { name: picked.name };
    form.append("file", picked);
    const fail = ({ message, isAboutFile }) => {
      if (!list.delete(file)) return;
      list.failures += 1;
      this.#refuse(isAboutFile ? message : tr("{name} could not be uploaded. {cause}", { name: file.name, cause: message }));
    };
    this.upload(form).then(({ id }) => (file.id = id), fail).finally(() => this.#changed(list));
    return file;
  }
}
