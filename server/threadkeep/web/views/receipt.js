// "What did the model see?": the receipt of one reply.

import { api } from "../lib/api.js";
import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { rewrites } from "../state/erasing.js";
import { addressOfPerson } from "../state/place.js";
import { html } from "../vendor/view.js";
import { Budget, countIn } from "./budget.js";
import { Problem, Working } from "./controls.js";
import { Dialog } from "./dialog.js";
import { nameOfDocument } from "./documents.js";
import { PromptMessages } from "./prompt.js";
import { knownAbout } from "./sharing.js";
import { Source } from "./source.js";
import { Folded } from "./tools.js";

const spans = (ranges) => ranges.map(([first, last]) => (first === last ? `#${first}` : `#${first}–${last}`)).join(", ");
const numbers = (seqs) => spans(seqs.map((seq) => [seq, seq]));

/** The receipt, with names and texts for what it gives only by id. Null if the reply has none. */
async function load(thread, seq) {
  const receipt = await api.get(`${thread.path}/messages/${seq}/receipt`).catch((error) => {
    if (error.code !== "not_found") throw error;
  });
  if (!receipt) return null;
  const leftOut = receipt.statements_left_out;
  const sources = [...receipt.recalled, ...receipt.steps.flatMap(({ found }) => found)];
  const [summary, documents] = await Promise.all([
    leftOut.length > 0 && !receipt.erased && thread.memory.version(receipt.summary_version),
    (receipt.documents.length > 0 || sources.some((source) => source.document_id)) && api.get(`${thread.path}/documents`),
  ]);
  return {
    ...receipt,
    recalled: receipt.recalled.toSorted((a, b) => (a.seq ?? 0) - (b.seq ?? 0) || (a.span?.[0] ?? 0) - (b.span?.[0] ?? 0)),
    leftOut: summary ? summary.statements.filter(({ id }) => leftOut.includes(id)) : [],
    attached: documents ? documents.data : [],
  };
}

function Recalled({ source }) {
  if (source.seq) return html`<${Source} ...${source} />`;
  return html`<p class="source">${t("receipt.passage", { number: source.passage + 1 })}</p>`;
}

/** A document gets one line, however many of its passages were shown. */
function recalledOf({ recalled, attached }) {
  const ids = new Set(recalled.map((source) => source.document_id).filter(Boolean));
  const documents = [...ids].map((id) => {
    const name = nameOfDocument(attached, id);
    const pages = [...new Set(recalled.filter((source) => source.document_id === id).map(({ page }) => page))].sort((a, b) => a - b);
    const line = pages.length > 1 ? t("receipt.pages", { name, pages: pages.join(", ") }) : t("receipt.page", { name, page: pages[0] });
    return html`<p class="source">${line}</p>`;
  });
  return [...documents, ...recalled.filter((source) => !source.document_id).map((source) => html`<${Recalled} source=${source} />`)];
}

function documentsOf({ documents, recalled, attached }) {
  return documents.map(({ id, whole }) => {
    const count = recalled.filter((source) => source.document_id === id).length;
    const part = whole ? t("receipt.whole") : count ? t("receipt.cut", { count }) : t("receipt.namedOnly");
    return html`<p><span dir="auto">${nameOfDocument(attached, id)}</span> <span class="tag ${whole ? "" : "warning"}">${part}</span></p>`;
  });
}

function toolsOf({ tools }) {
  return tools.map(({ name, description, parameters }) => html`<${Folded} title=${name} text=${`${description}\n\n${JSON.stringify(parameters, null, 2)}`.trim()} />`);
}

function stepsOf({ steps, attached }) {
  return steps.map(({ step, name, arguments: text, found, has_more: hasMore, error }) => {
    const title = [t("searching.step", { step, name }), !error && t("searching.found", { count: found.length })].filter(Boolean).join(" · ");
    return html`<${Folded} title=${title} text=${text} failed=${error}>
      ${error && html`<p lang="en">${error}</p>`}
      ${recalledOf({ recalled: found, attached })}
      ${hasMore && html`<p class="hint">${t("searching.more")}</p>`}
    <//>`;
  });
}

function Row({ name, children }) {
  return html`<div><dt>${name}</dt><dd>${children || html`<span class="hint">${t("receipt.nothing")}</span>`}</dd></div>`;
}

function leftOutOf({ omitted, skipped, cut, statements_left_out: statements, passages_left_out: passages, leftOut }) {
  const lines = [
    omitted.length > 0 && html`<p>${t("receipt.omitted", { count: countIn(omitted), spans: spans(omitted) })}</p>`,
    skipped.length > 0 && html`<p>${t("receipt.skipped", { spans: numbers(skipped) })}</p>`,
    cut.length > 0 && html`<p>${t("receipt.inPart", { spans: numbers(cut.map(({ seq }) => seq)) })}</p>`,
    passages.length > 0 && html`<p>${t("receipt.passagesCut", { numbers: passages.map((index) => index + 1).join(", ") })}</p>`,
    statements.length > 0 && html`<p>${t("receipt.statements", { count: statements.length })}</p>`,
    ...leftOut.map(({ text }) => html`<p class="source" dir="auto">${text}</p>`),
  ].filter(Boolean);
  return lines.length > 0 && lines;
}

function profileOf({ profile_version: version, tokens }, user) {
  return html`${version > 0 ? t("summary.version", { version }) : t("receipt.unread")} · ${t("receipt.tokens", { count: tokens.profile })}
    <p><a class="link" href=${addressOfPerson(user)}>${knownAbout(user)}</a></p>`;
}

function Receipt({ receipt, user }) {
  const { summary_version: version, summary_through_seq: seq, recalled } = receipt;
  const parameters = Object.entries(receipt.parameters).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  return html`
    <${Budget} receipt=${receipt} />
    <dl class="ledger">
      ${receipt.tokens.profile > 0 && html`<${Row} name=${t("part.profile")}>${profileOf(receipt, user)}<//>`}
      <${Row} name=${t("part.summary")}>${version > 0 && `${t("summary.version", { version })} · ${t("summary.through", { seq })}`}<//>
      <${Row} name=${t("message.pinned")}>${numbers(receipt.pinned)}<//>
      ${receipt.documents.length > 0 && html`<${Row} name=${t("documents.title")}>${documentsOf(receipt)}<//>`}
      ${receipt.tools.length > 0 && html`<${Row} name=${t("part.tools")}>${toolsOf(receipt)}<//>`}
      <${Row} name=${t("receipt.verbatim")}>${spans(receipt.recent)}<//>
      <${Row} name=${t("part.recalled")}>${recalled.length > 0 && recalledOf(receipt)}<//>
      ${receipt.steps.length > 0 && html`<${Row} name=${t("searching.steps")}>${stepsOf(receipt)}<//>`}
      <${Row} name=${t("receipt.leftOut")}>${leftOutOf(receipt)}<//>
      <${Row} name=${t("receipt.model")}>${receipt.model}<p class="hint">${parameters.join(" · ")}</p><//>
    </dl>
    ${receipt.erased
      ? html`<p class="banner">${t("receipt.erased")}</p>`
      : html`<details class="prompt">
          <summary>${t("receipt.prompt")}</summary>
          <${PromptMessages} messages=${receipt.messages ?? []} />
          <p class="hint">SHA-256 <code>${receipt.sha256}</code></p>
        </details>`}
  `;
}

export function ReceiptDialog({ thread, seq }) {
  const { value: receipt, error, reload } = useLoaded(() => load(thread, seq), [seq, rewrites.value]);
  return html`<${Dialog} wide title=${t("receipt.title", { seq })}>
    <div class="stack">
      <${Problem} error=${error} onRetry=${reload} />
      ${receipt && html`<${Receipt} receipt=${receipt} user=${thread.memory.conversation.value?.user} />`}
      ${receipt === null && html`<p>${t("receipt.none")}</p>`}
      ${receipt === undefined && !error && html`<${Working} />`}
    </div>
  <//>`;
}
