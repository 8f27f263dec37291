// The summary, one version at a time, with what each version changed.

import { useAction, useLoaded } from "../lib/hooks.js";
import { ago, t } from "../lib/language.js";
import { pressed, report } from "../state/notices.js";
import { ChevronLeft, ChevronRight, Layers } from "../vendor/icons.js";
import { html, useLayoutEffect, useState } from "../vendor/view.js";
import { Icon, IconButton, Problem } from "./controls.js";
import { NewStatement, Statements, revise } from "./statements.js";

export function CompactButton({ memory, all }) {
  const compact = useAction(() => memory.compact(all));
  const { pending, last_error } = memory.conversation.value.summary;
  const working = compact.busy || pending;
  return html`
    <button type="button" class="row-button writes" aria-busy=${working} onClick=${compact.run}>
      <${Icon} shape=${Layers} />${t(working ? "memory.folding" : all ? "summary.make" : "memory.compact")}
    </button>
    <${Problem} error=${compact.error ?? last_error}><p>${t("memory.foldFailed")}</p><//>
  `;
}

function Changes({ memory, summary, editable, onRevised }) {
  const added = summary.statements.filter(({ id }) => summary.added.includes(id));
  const { removed, missed } = summary;
  const keep = ({ seq, text }) => revise(memory, { add: [{ kind: "fact", text, sources: [seq] }] });
  const putBack = (id) => revise(memory, { put_back: [id] }).then(onRevised);
  const held = new Set(memory.summary.value.statements.map(({ id }) => id));
  const group = (name, items, row) =>
    items.length > 0 && html`<h4 class="label">${t(`changes.${name}`)}</h4>
      <ul class=${name}>${items.map((item) => html`<li><span dir="auto">${item.text}</span> ${row?.(item)}</li>`)}</ul>`;
  return html`<details class="changes">
    <summary>${t("changes.counts", { added: added.length, removed: removed.length, missed: missed.length })}</summary>
    ${group("added", added)}
    ${group("removed", removed, ({ id, why }) => html`<span class="tag">${t(`why.${why}`)}</span>${" "}
      ${!held.has(id) && html`<button type="button" class="link writes" onClick=${pressed(() => putBack(id))}>${t("changes.putBack")}</button>`}`)}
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
          <p class="hint" title=${summary.model}>
            ${[t(`reason.${summary.reason}`), ago(summary.created_at), summary.through_seq > 0 && t("summary.through", { seq: summary.through_seq })].filter(Boolean).join(" · ")}
          </p>
          ${summary.reason === "fallback" && html`<p class="banner">${t(summary.model === "extractive" ? "fallback.quoted" : "fallback.trimmed")}</p>`}
          ${summary.reason !== "fallback" && Object.keys(summary.stepped_in).length > 0 && html`<p class="hint">${t("fallback.corrected")}</p>`}
          <${Changes} memory=${memory} summary=${summary} editable=${!older} onRevised=${() => show(null)} />
        `}
    ${memory.isShort && html`<${CompactButton} memory=${memory} all />`}
    ${older && html`<p class="banner">
      ${t("summary.notInUse")}
      <button type="button" class="link writes" onClick=${pressed(restore)}>${t("summary.restore")}</button>
      <button type="button" class="link" onClick=${() => show(null)}>${t("summary.latest")}</button>
    </p>`}
    <${Statements} holder=${memory} version=${summary} editable=${!older} />
    ${!older && html`<${NewStatement} holder=${memory} />`}
  </section>`;
}
