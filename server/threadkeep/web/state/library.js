// The list of conversations, and what can be done to a whole one.

import { api, conversationPath, newKey } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { signal } from "../vendor/view.js";
import { attach } from "./documents.js";
import { noteRewrite } from "./erasing.js";
import { saveAs, saveFile } from "./files.js";
import { Tray, upload } from "./images.js";
import { ownFields } from "./me.js";
import { Outbox } from "./outbox.js";
import { addressOf, addressOfReport, goTo, openId, wayOn } from "./place.js";
import { REVIEW, makeReport } from "./reports.js";
import { templateFields } from "./templates.js";
import { offerZone } from "./zone.js";

const PAGE_SIZE = 50;
const LARGEST_PAGE = 1000;

/** `{data, has_more, next}`, with `error` if the last load failed, or `{}` while the first answer is awaited. */
export const listing = signal({});

let newestRequest = 0;
/** How many rows have been asked for. A reload fetches them all, so the list keeps its length. */
let wanted = PAGE_SIZE;

async function fetchRows(earlier, after) {
  const page = await api.get("conversations", { limit: Math.min(wanted - earlier.length, LARGEST_PAGE), after });
  const data = [...earlier, ...page.data];
  return page.has_more && data.length < wanted ? fetchRows(data, page.next) : { ...page, data };
}

async function load(earlier, after) {
  const request = ++newestRequest;
  const loaded = await fetchRows(earlier, after).catch((error) => ({ data: [], ...listing.peek(), error }));
  if (request === newestRequest) listing.value = loaded;
}

export const reloadList = () => load([]);

export function loadMore() {
  const { data, next } = listing.peek();
  wanted = data.length + PAGE_SIZE;
  return load(data, next);
}

/** Brings one row up to date. Only a row that is missing or has moved costs a request. */
export function updateRow(conversation) {
  const { data, ...rest } = listing.peek();
  if (!data) return; // The first load is on its way.
  const old = data.find(({ id }) => id === conversation.id);
  if (old?.updated_at !== conversation.updated_at) return reloadList();
  listing.value = { ...rest, data: data.map((row) => (row === old ? conversation : row)) };
}

/** Deletes what a start that failed may have made. Its answer may have been lost, so it is found by its key. */
async function dropUnfinished(draft) {
  if (!draft.fields.key) return;
  const { id, last_seq: lastSeq } = await api.post("conversations", { key: draft.fields.key });
  if (!lastSeq) await api.delete(conversationPath(id));
  draft.set({ key: null });
}

/**
 * `draft` is the form's, which stays filled in until all is stored. With `review`, nothing is sent yet: the documents
 * are reviewed first, and the message waits as a draft.
 */
export async function startConversation(draft, { template, variables, documents, content, images, isolated, review }) {
  const go = wayOn();
  await dropUnfinished(draft);
  const fields = { ...(await ownFields(isolated)), ...(template && templateFields(template, variables)), key: newKey() };
  draft.set({ key: fields.key });
  const conversation = await api.post("conversations", fields);
  const { id } = conversation;
  await offerZone(conversation);
  let report, ids;
  try {
    await attach(id, documents);
    if (review) report = await makeReport(id, { template: REVIEW });
    else ids = await upload(id, images);
  } catch (error) {
    await dropUnfinished(draft).catch(() => null);
    throw error;
  }
  // On a slow connection, more may have been typed or added since Start was pressed.
  const { text = "" } = draft.fields;
  const next = inChat(id, "message");
  if (review || text.trim() !== content.trim()) next.set({ text: review || !text.startsWith(content) ? text : text.slice(content.length).trimStart() });
  new Tray(next).add(new Tray(draft).images.filter((image) => review || !images.includes(image)));
  if (!review && (content || ids.length || template)) Outbox.of(id).add(content, ids);
  draft.clear();
  go(review ? addressOfReport(id, report.id) : addressOf(id));
  reloadList();
}

export async function deleteConversation(id) {
  await api.delete(conversationPath(id));
  inChat(id).clear();
  if (openId.peek() === id) goTo(null);
  noteRewrite();
}

export const exportConversation = ({ id, title }, format) => saveAs(format, `${conversationPath(id)}/export`, title ?? id);
export const exportPerson = (user) => saveFile("export", { user }, `threadkeep-${user.slice(0, 80)}.zip`);
