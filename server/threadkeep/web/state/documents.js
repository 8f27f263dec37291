// Changes to a conversation's documents.

import { api, conversationPath } from "../lib/api.js";
import { t } from "../lib/language.js";
import { signal } from "../vendor/view.js";
import { noteRewrite } from "./erasing.js";
import { during, notify, report } from "./notices.js";

/** Rises whenever a document is added, or is to be shown to the model in another way. */
export const documentChanges = signal(0);

const noteChange = () => void documentChanges.value++;

export const documentsPath = (id) => `${conversationPath(id)}/documents`;

/** Each of `sources` is a File, or the `{name, text}` of a paste. */
export async function attach(id, sources) {
  for (const source of sources) {
    const adding = source instanceof File ? api.upload(documentsPath(id), { file: source }) : api.post(documentsPath(id), source);
    await during(t("notice.reading", source), adding).finally(noteChange).catch((error) => {
      throw Object.assign(error, { subject: source.name });
    });
  }
}

/** A file that is refused is reported, and the rest go on. Returns how many were attached. */
export async function attachEach(id, files) {
  let count = 0;
  for (const file of files) await attach(id, [file]).then(() => count++, report);
  return count;
}

/** Named by its first words, so that two pastes can be told apart. */
export function pasted(text) {
  const words = [...text.trimStart().slice(0, 200).replace(/\s+/g, " ")].slice(0, 30).join("").trim();
  return { name: t("documents.pasted", { words }), text };
}

export async function attachPaste(id, text) {
  await attach(id, [pasted(text)]);
  notify(t("documents.attached"));
}

export const pinDocument = (id, document, pinned) => api.patch(`${documentsPath(id)}/${document.id}`, { pinned }).finally(noteChange);
export const eraseDocument = (id, document) => api.delete(`${documentsPath(id)}/${document.id}`).finally(noteRewrite);
