// A message's images: those that wait to be sent, and those that are stored.

import { ApiError, api, conversationPath } from "../lib/api.js";
import { explain, t } from "../lib/language.js";
import { signal } from "../vendor/view.js";
import { noteRewrite } from "./erasing.js";
import { during, warn } from "./notices.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];
const MAX_IMAGES = 16;
const MAX_IMAGE_BYTES = 20 * 1024 * 1024;

/** Also of a type that is not taken, which must be refused as an image and not tried as something else. */
export const isImage = ({ type, name }) => type.startsWith("image/") || /\.(heic|heif|avif)$/i.test(name);

/** A `/v1` client can give a URL in place of an id. Loading it would tell its host who is reading. */
export const isLinked = (image) => /^https?:/i.test(image);

const imagesPath = (id) => `${conversationPath(id)}/images`;
const imagePath = (id, image) => `${imagesPath(id)}/${encodeURIComponent(image)}`;

/** `image` is a File, or the id of a stored one. An `<img>` cannot send the key, so that is fetched. */
export const blobOf = async (id, image) => (image instanceof File ? image : api.download(imagePath(id, image)));
export const eraseImage = (id, image) => api.delete(imagePath(id, image)).finally(noteRewrite);

async function store(id, file) {
  try {
    return (await during(t("images.uploading", file), api.upload(imagesPath(id), { file }))).id;
  } catch (error) {
    if (!["invalid_request", "too_large"].includes(error.code)) throw error;
    throw new ApiError({ code: "bad_image", message: `${file.name}: ${error.message}` });
  }
}

const drafts = new Map();

/** The images of a message that is being written. One that is removed has never left the browser. */
export class Tray {
  /** That of a conversation's next message, which waits while another is open. */
  static of(id) {
    if (!drafts.has(id)) drafts.set(id, new Tray());
    return drafts.get(id);
  }

  constructor(stored = []) {
    /** Files and ids. */
    this.images = signal(stored);
  }

  get isEmpty() {
    return this.images.value.length === 0;
  }

  add = (files) => {
    for (const file of files) {
      if (!IMAGE_TYPES.includes(file.type) || file.size > MAX_IMAGE_BYTES) warn(explain({ code: "bad_image", message: file.name }));
      else if (this.images.peek().length >= MAX_IMAGES) warn({ lead: t("images.tooMany", { count: MAX_IMAGES }) });
      else this.images.value = [...this.images.peek(), file];
    }
  };

  remove = (image) => (this.images.value = this.images.peek().filter((other) => other !== image));
  clear = () => (this.images.value = []);

  paste = (event) => {
    const { files, types } = event.clipboardData;
    const images = [...files].filter(isImage);
    // An office program adds a picture of the text that was copied.
    if (!images.length || (types.includes("text/html") && types.includes("text/plain"))) return;
    event.preventDefault();
    this.add(images);
  };

  /** Uploads the files to a conversation, and gives the ids of all that the tray holds by then. */
  async upload(id) {
    const ids = new Map();
    for (let next; (next = this.images.peek().find((image) => !ids.has(image))); ) {
      ids.set(next, next instanceof File ? await store(id, next) : next);
    }
    return [...new Set(this.images.peek().map((image) => ids.get(image)))];
  }
}
