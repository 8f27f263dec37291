// Hands a file from the API to the browser's downloads.

import { api, conversationPath } from "../lib/api.js";
import { t } from "../lib/language.js";
import { during } from "./notices.js";

const ENDINGS = { markdown: "md" };

export async function saveFile(path, query, download) {
  const href = URL.createObjectURL(await during(t("notice.exporting"), api.download(path, query)));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const saveAuditReport = (id) => saveFile(`${conversationPath(id)}/audit`, {}, `${id}-audit.html`);
export const saveAs = (format, path, name) => saveFile(path, { format }, `${name.slice(0, 80)}.${ENDINGS[format] ?? format}`);
