// A conversation's documents, how the model is shown each, and one page of one.

import { readOnly } from "../lib/access.js";
import { api } from "../lib/api.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { attachEach, documentChanges, documentsPath, eraseDocument, pinDocument } from "../state/documents.js";
import { rewrites } from "../state/erasing.js";
import { FileText, Paperclip, Trash2 } from "../vendor/icons.js";
import { html, useLayoutEffect, useRef } from "../vendor/view.js";
import { FileButton, Icon, IconButton, Problem, Working } from "./controls.js";
import { Dialog, ask } from "./dialog.js";

export const DOCUMENT_TYPES = ".pdf,.docx,.md,.markdown,.txt";

const PINNED = { automatic: null, whole: true, searched: false };

export function useDocuments(thread) {
  const inputs = [thread.catchUps.value, rewrites.value, documentChanges.value];
  return useLoaded(() => api.get(documentsPath(thread.id)).then(({ data }) => data), inputs);
}

export const nameOfDocument = (documents, id) => documents.find((each) => each.id === id)?.name ?? t("receipt.deletedDocument");

/** For text that was refused as too long. */
export function AttachInstead({ onAttach }) {
  const action = useAction(onAttach);
  return html`
    <button type="button" class="button" aria-busy=${action.busy} onClick=${action.run}>
      <${Icon} shape=${Paperclip} />${t("documents.attachInstead")}
    </button>
    <${Problem} error=${action.error} />
  `;
}

function Row({ thread, document }) {
  const { id, name, pages, tokens, pinned } = document;
  const pin = useAction(({ target }) => pinDocument(thread.id, document, PINNED[target.value]));
  const shown = thread.memory.nextPrompt.value.documents?.find((each) => each.id === id);
  const remove = () =>
    ask({
      title: t("documents.remove", { name }),
      verb: t("action.remove"),
      danger: true,
      body: html`<p>${t("documents.removeBody")}</p>`,
      onSubmit: () => eraseDocument(thread.id, document),
    });
  return html`<li>
    <div class="attachment">
      <${Icon} shape=${FileText} /><span class="title" dir="auto">${name}</span>
      <span class="hint">${t("documents.pages", { count: pages })} · ${t("receipt.tokens", { count: tokens })}</span>
      <${IconButton} class="writes" icon=${Trash2} label=${t("documents.remove", { name })} onClick=${remove} />
    </div>
    <div class="showing">
      <select aria-label=${t("documents.showing", { name })} disabled=${readOnly.value} onChange=${pin.run}
        value=${pin.busy ? undefined : Object.keys(PINNED).find((way) => PINNED[way] === pinned)}>
        ${Object.keys(PINNED).map((way) => html`<option value=${way}>${t(`documents.${way}`)}</option>`)}
      </select>
      ${shown && html`<span class="hint">${t(shown.whole ? "documents.isWhole" : "documents.isSearched")}</span>`}
    </div>
    <${Problem} error=${pin.error} />
  </li>`;
}

export function Documents({ thread }) {
  const { value: documents, error, reload } = useDocuments(thread);
  return html`
    <ul class="documents">${documents?.map((each) => html`<${Row} key=${each.id} thread=${thread} document=${each} />`)}</ul>
    ${error?.code !== "offline" && html`<${Problem} error=${error} onRetry=${reload} />`}
    <${FileButton} class="row-button writes" multiple accept=${DOCUMENT_TYPES} onFiles=${(files) => attachEach(thread.id, files)}>
      <${Icon} shape=${Paperclip} />${t("documents.add")}
    <//>
  `;
}

/** A verified quote has its source's own words, so they are there letter for letter. */
function Marked({ text, words }) {
  const mark = useRef();
  useLayoutEffect(() => void mark.current?.scrollIntoView({ block: "center" }), []);
  const start = text.indexOf(words);
  return html`<div class="verbatim document-page scroller" dir="auto" tabindex="0">
    ${start < 0 ? text : html`${text.slice(0, start)}<mark ref=${mark}>${words}</mark>${text.slice(start + words.length)}`}
  </div>`;
}

export function PageDialog({ id, name, quote: { document_id: documentId, page, text: words } }) {
  const { value, error, reload } = useLoaded(() => api.get(`${documentsPath(id)}/${documentId}/pages/${page}`), [rewrites.value]);
  return html`<${Dialog} wide title=${t("receipt.page", { name, page })}>
    <${Problem} error=${error} onRetry=${reload} />
    ${value ? html`<${Marked} text=${value.text} words=${words} />` : !error && html`<${Working} />`}
  <//>`;
}
