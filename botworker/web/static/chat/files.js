// The files that go with the next message: picked, pasted or dropped, and uploaded at once.

import { byId, element } from "./elements.js";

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
    if (!this.#byPlace.has(this.place())) this.#byPlace.set(this.place(), new Set());
    return this.#byPlace.get(this.place());
  }

  get isEmpty() {
    return !this.#here.size;
  }

  /** Waits for the uploads, and throws if one fails. `sent` takes the files off the list. */
  async ready() {
    const list = this.#here, files = [...list];
    const ids = (await Promise.all(files.map((file) => file.uploaded))).map((stored) => stored.id);
    const sent = () => {
      for (const file of files) list.delete(file);
      this.draw();
    };
    return { ids, sent };
  }

  draw() {
    const list = this.#here;
    byId("files").replaceChildren(...[...list].map((file) => {
      const remove = element("button", { type: "button", className: "quiet", ariaLabel: `Remove ${file.name}` }, "×");
      remove.addEventListener("click", () => {
        list.delete(file);
        this.draw();
        byId("draft").focus();
      });
      return element("li", { className: "chip" }, file.isStored ? file.name : `${file.name} (uploading…)`, remove);
    }));
  }

  #add(picked) {
    if (!this.place()) return;
    const list = this.#here;
    this.complain("");
    for (const one of picked) {
      if (list.size >= MAX_FILES) this.complain(`A message can have at most ${MAX_FILES} files.`);
      else if (one.size > MAX_BYTES) this.complain(`${one.name} cannot be attached: it is larger than 10 MB.`);
      else list.add(this.#uploading(one, list));
    }
    this.draw();
    byId("draft").focus();
  }

  #uploading(picked, list) {
    const form = new FormData();
    form.append("file", picked);
    const file = { name: picked.name, uploaded: this.upload(form) };
    file.uploaded
      .then(() => (file.isStored = true), (error) => list.delete(file) && this.complain(error.message))
      .finally(() => this.draw());
    return file;
  }
}
