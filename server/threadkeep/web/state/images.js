// A message's images: those that wait to be sent, and those that are stored.

import { ApiError, api, conversationPath } from "../lib/api.js";
import { explain } from "../lib/errors.js";
import { t } from "../lib/language.js";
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
    throw new ApiError({ code: "bad_image", message: error.message, subject: file.name });
  }
}

/** Gives the ids of `images`, and uploads to a conversation those that are files. */
export async function upload(id, images) {
  const ids = new Set();
  for (const image of images) ids.add(image instanceof File ? await store(id, image) : image);
  return [...ids];
}

/** The images of a message that is being written. One that is removed has never left the browser. */
export class Tray {
  #draft;
  #stored;

  /** They are a part of the message's `draft`, and go when it is cleared. `stored` are those that it began with. */
  constructor(draft, stored = []) {
    this.#draft = draft.part("images");
    this.#stored = stored;
  }

  /** Files and ids. */
  get images() {
    return this.#draft.fields.images ?? this.#stored;
  }

  get isEmpty() {
    return this.images.length === 0;
  }

  add = (files) => {
    for (const file of files) {
      if (!IMAGE_TYPES.includes(file.type) || file.size > MAX_IMAGE_BYTES) warn(explain({ code: "bad_image", subject: file.name }));
      else if (this.images.length >= MAX_IMAGES) warn({ lead: t("images.tooMany", { count: MAX_IMAGES }) });
      else this.#draft.set({ images: [...this.images, file] });
    }
  };

  remove = (image) => this.#draft.set({ images: this.images.filter((other) => other !== image) });

  paste = (event) => {
    const { files, types } = event.clipboardData;
    const images = [...files].filter(isImage);
    // An office program adds a picture of the text that was copied.
    if (!images.length || (types.includes("text/html") && types.includes("text/plain"))) return;
    event.preventDefault();
    this.add(images);
  };
}
