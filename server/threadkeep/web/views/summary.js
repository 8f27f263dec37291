// The summary, one version at a time, with what each version changed.

import { useAction, useLoaded } from "../lib/hooks.js";
import { ago, t } from "../lib/language.js";
import { saveAuditReport } from "../state/files.js";
import { notify, pressed, report } from "../state/notices.js";
import { ChevronLeft, ChevronRight, Download, Layers } from "../vendor/icons.js";
import { html, useLayoutEffect, useState } from "../vendor/view.js";
import { Icon, IconButton, Problem } from "./controls.js";
import { NewStatement, Statements, revise } from "./statements.js";

// A version that goes back to an earlier one has no cause of its own for what it drops, and names that one's model.
const GOING_BACK = ["restore", "rewind", "erase"];

export function CompactButton({ memory, all }) {
  const { version, pending, last_error: lastError, fell_back: fellBack } = memory.conversation.value.summary;
  const { last_seq: lastSeq } = memory.conversation.value;
  const [idle, setIdle] = useState(null);
  const compact = useAction(async (event) => {
    const everything = all || "all" in event.currentTarget.dataset;
    setIdle(null);
    const made = await memory.compact(everything);
    if (made.version !== version) notify(t("memory.folded", { seq: made.through_seq }));
    else setIdle({ hasRecent: !everything && made.through_seq < lastSeq });
  });
  // How the last press ended says nothing of a chat that has moved on.
  useLayoutEffect(() => {
    setIdle(null);
    if (compact.error) compact.reset();
  }, [version, lastSeq]);
  const working = compact.busy || pending;
  const failure = !fellBack && lastError;
  return html`
    <button type="button" class="row-button writes" aria-busy=${working} onClick=${compact.run}>
      <${Icon} shape=${Layers} />${t(working ? "memory.folding" : all ? "summary.make" : "memory.compact")}
    </button>
    <p class="hint outcome" role="status">
      ${idle && !working && t(idle.hasRecent ? "memory.allRecent" : "memory.nothingNew")}
      ${idle?.hasRecent && !working && html`${" "}<button type="button" class="link" data-all onClick=${compact.run}>${t("memory.compactAll")}</button>`}
    </p>
    <${Problem} error=${compact.error ?? failure}>${failure && html`<p>${t("memory.foldFailed")}</p>`}<//>
  `;
}

function Changes({ memory, summary, editable, onRevised }) {
  const added = summary.statements.filter(({ id }) => summary.added.includes(id));
  const { removed, missed } = summary;
  const keep = ({ seq, text }) => revise(memory, { add: [{ kind: "fact", text, sources: [seq] }] });
  const putBack = (id) => revise(memory, { put_back: [id] }).then(onRevised);
  // What a fold dropped comes back under a new id.
  const held = new Set(memory.summary.value.statements.map(({ text }) => text));
  const causeOf = (why) => (why === "edited" && GOING_BACK.includes(summary.reason) ? summary.reason : why);
  const group = (name, items, row) =>
    items.length > 0 && html`<h4 class="label">${t(`changes.${name}`)}</h4>
      <ul class=${name}>${items.map((item) => html`<li><span dir="auto">${item.text}</span> ${row?.(item)}</li>`)}</ul>`;
  return html`<details class="changes">
    <summary>${t("changes.counts", { added: added.length, removed: removed.length, missed: missed.length })}</summary>
    ${group("added", added)}
    ${group("removed", removed, ({ id, text, why, retired }) => html`<span class="tag">${t(`why.${causeOf(why)}`)}</span>${" "}
      ${!retired && !held.has(text) && html`<button type="button" class="link writes" onClick=${pressed(() => putBack(id))}>${t("changes.putBack")}</button>`}`)}
    ${group("missed", missed, (sentence) => html`<span class="cited">#${sentence.seq}</span>${" "}
      ${editable && html`<button type="button" class="link writes" onClick=${pressed(() => keep(sentence))}>${t("changes.keep")}</button>`}`)}
    ${missed.length > 0 && html`<p class="hint">${t("changes.missedAbout")}</p>`}
  </details>`;
}

export function Summary({ memory }) {
  const latest = memory.summary.value;
  const { epoch } = memory.conversation.value;
  const [older, setOlder] = useState(null);
  // An erasure may have removed the version on show.
  useLayoutEffect(() => setOlder(null), [epoch]);

  const summary = older ?? latest;
  const { version } = summary;
  const before = useLoaded(() => version > 1 && memory.neighbour({ before: version }), [version, epoch]);
  const show = (other) => setOlder(other && other.version !== latest.version ? other : null);
  const back = () => before.value && memory.neighbour({ before: version }).then((other) => other && show(other), report);
  const forward = () => older && memory.neighbour({ after: version }).then(show, report);
  const restore = () => revise(memory, { restore: version, keep_corrections: true }).then(() => show(null));

  return html`<section aria-labelledby="statements-heading">
    <header>
      <h3 id="statements-heading" tabindex="-1">${t("summary.title")}</h3>
      ${version > 0 && html`<div class="stepper" data-repeats>
        <${IconButton} icon=${ChevronLeft} label=${t("summary.older")} aria-disabled=${!before.value} onClick=${back} />
        <span role="status">${t("summary.version", { version })}</span>
        <${IconButton} icon=${ChevronRight} label=${t("summary.newer")} aria-disabled=${!older} onClick=${forward} />
      </div>`}
    </header>
    ${version === 0
      ? html`<p class="hint">${t("summary.none")}</p>`
      : html`
          <p class="hint" title=${GOING_BACK.includes(summary.reason) ? null : summary.model}>
            ${[t(`reason.${summary.reason}`), ago(summary.created_at), summary.through_seq > 0 && t("summary.through", { seq: summary.through_seq })].filter(Boolean).join(" · ")}
          </p>
          ${summary.reason === "fallback" && html`<p class="banner">${t(summary.model === "extractive" ? "fallback.quoted" : "fallback.trimmed")}</p>`}
          ${summary.reason !== "fallback" && Object.keys(summary.stepped_in).length > 0 && html`<p class="hint">${t("fallback.corrected")}</p>`}
          <${Changes} memory=${memory} summary=${summary} editable=${!older} onRevised=${() => show(null)} />
        `}
    ${memory.isShort && html`<${CompactButton} memory=${memory} all />`}
    ${older && html`<p class="banner">
      ${t(older.restorable ? "summary.notInUse" : "summary.notRestorable")}
      ${older.restorable && html`<button type="button" class="link writes" onClick=${pressed(restore)}>${t("summary.restore")}</button>`}
      <button type="button" class="link" onClick=${() => show(null)}>${t("summary.latest")}</button>
    </p>`}
    <${Statements} holder=${memory} version=${summary} editable=${!older} />
    ${!older && html`<${NewStatement} holder=${memory} />`}
    <button type="button" class="row-button" onClick=${pressed(() => saveAuditReport(memory.id))}><${Icon} shape=${Download} />${t("audit.report")}</button>
  </section>`;
}
