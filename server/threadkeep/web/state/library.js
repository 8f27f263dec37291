// The list of conversations, and what can be done to a whole one.

import { api, conversationPath } from "../lib/api.js";
import { t } from "../lib/language.js";
import { signal } from "../vendor/view.js";
import { attach } from "./documents.js";
import { noteRewrite } from "./erasing.js";
import { saveAs, saveFile } from "./files.js";
import { Tray } from "./images.js";
import { ownFields } from "./me.js";
import { during, notify } from "./notices.js";
import { Outbox, saveDraft } from "./outbox.js";
import { goTo, goToReport, openId } from "./place.js";
import { REVIEW, makeReport } from "./reports.js";
import { templateFields } from "./templates.js";
import { offerZone } from "./zone.js";

const PAGE_SIZE = 50;

/** `{data, has_more, next}`, `{error}`, or `{}` while the first answer is awaited. */
export const listing = signal({});

let newestRequest = 0;

async function load(earlier, after) {
  const request = ++newestRequest;
  const page = await api.get("conversations", { limit: PAGE_SIZE, after }).catch((error) => ({ error }));
  if (request === newestRequest) listing.value = { ...page, data: [...earlier, ...(page.data ?? [])] };
}

export const reloadList = () => load([]);
export const loadMore = () => load(listing.peek().data, listing.peek().next);

/** Brings one row up to date. Only a row that is missing or has moved costs a request. */
export function updateRow(conversation) {
  const { data = [], ...rest } = listing.peek();
  const old = data.find(({ id }) => id === conversation.id);
  if (old?.updated_at !== conversation.updated_at) return reloadList();
  listing.value = { ...rest, data: data.map((row) => (row === old ? conversation : row)) };
}

/** With `review`, nothing is sent yet: the documents are reviewed first, and the message waits as a draft. */
export async function startConversation({ template, variables, documents, content, tray, isolated, review }) {
  const conversation = await api.post("conversations", { ...(await ownFields(isolated)), ...(template && templateFields(template, variables)) });
  const { id } = conversation;
  await offerZone(conversation);
  try {
    await attach(id, documents);
    if (review) {
      const report = await makeReport(id, { template: REVIEW });
      saveDraft(id, content);
      Tray.of(id).add(tray.images.peek());
      return goToReport(id, report.id);
    }
    const images = await tray.upload(id);
    if (content || images.length || template) Outbox.of(id).add(content, images);
  } catch (error) {
    // The form stays filled in for another try, which makes a conversation of its own.
    await api.delete(conversationPath(id));
    throw error;
  }
  goTo(id);
}

export async function deleteConversation(id) {
  await api.delete(conversationPath(id));
  saveDraft(id, "");
  Tray.of(id).clear();
  if (openId.peek() === id) goTo(null);
  noteRewrite();
}

export const exportConversation = ({ id, title }, format) => saveAs(format, `${conversationPath(id)}/export`, title ?? id);
export const exportPerson = (user) => saveFile("export", { user }, `threadkeep-${user.slice(0, 80)}.zip`);

export async function importFile(file, options = {}) {
  const upload = api.upload("import", { ...options, file });
  const { data, existing, skipped } = await during(t("notice.importing", { name: file.name }), upload);
  notify(data.length ? t("notice.imported", { count: data.length }) : t("notice.importedBefore"));
  const what = Object.entries(skipped).map(([things, count]) => `${things} (${count})`).join(", ");
  if (what) notify(t("notice.skipped", { what }), { stays: true });
  goTo(data[0]?.id ?? existing[0]);
  await reloadList();
}
