// A conversation's reports, and the form that makes another.

import { readOnly } from "../lib/access.js";
import { api } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { useAction, useLoaded, usePolled } from "../lib/hooks.js";
import { CATALOGUES, moment, named, t } from "../lib/language.js";
import { rewrites } from "../state/erasing.js";
import { addressOf, addressOfReport, wayOn } from "../state/place.js";
import { REVIEW, isRunning, makeReport, reportsPath } from "../state/reports.js";
import { ChevronLeft } from "../vendor/icons.js";
import { html, useLayoutEffect, useRef } from "../vendor/view.js";
import { Chips, Field, Icon, Problem, Working } from "./controls.js";

export const titleOfReport = ({ template, title }) => named(`report.${template}`, title);

/** Stands where the transcript does, and takes the focus from the link that led here. */
export function ReportSheet({ id, children }) {
  const sheet = useRef();
  useLayoutEffect(() => sheet.current.focus(), []);
  return html`<div class="scroller sheet reports" ref=${sheet} tabindex="-1">
    <div class="column stack">
      <a class="row-button" href=${addressOf(id)}><${Icon} shape=${ChevronLeft} />${t("reports.back")}</a>
      ${children}
    </div>
  </div>`;
}

function NewReport({ conversation, templates, earlier }) {
  const likely = conversation.last_seq ? (conversation.system ? "scorecard" : "recap") : REVIEW;
  const draft = inChat(conversation.id, "report");
  const { template: chosen = likely } = draft.fields;
  const template = templates.find(({ name }) => name === chosen) ?? templates[0];
  const lastCriteria = earlier.find((report) => report.template === template.name)?.criteria;
  const criteriaField = draft.field(`criteria:${template.name}`, lastCriteria?.join("\n"));
  const make = useAction(async ({ target: { elements } }) => {
    const go = wayOn();
    const criteria = elements[criteriaField.name]?.value.split("\n").map((line) => line.trim()).filter(Boolean);
    const report = await makeReport(conversation.id, { template: template.name, criteria, language: elements.language.value });
    draft.clear();
    go(addressOfReport(conversation.id, report.id));
  });
  const options = templates.map(({ name, title }) => [name, titleOfReport({ template: name, title })]);
  return html`<form class="stack" onSubmit=${make.run}>
    <${Chips} name="template" label=${t("reports.kind")} options=${options} chosen=${template.name} onChoose=${(name) => draft.set({ template: name })} />
    <p class="hint">${named(`report.${template.name}.about`, t(`reports.reads.${template.reads}`))}</p>
    ${template.scored && html`<${Field} key=${template.name} label=${t("reports.criteria")} hint=${t("reports.criteriaHint")}>
      <textarea ...${criteriaField} dir="auto"
        placeholder=${template.criteria.map((each) => named(`criterion.${each}`, each)).join("\n")} />
    <//>`}
    <${Problem} error=${make.error} />
    <div class="buttons">
      <select ...${draft.field("language")} aria-label=${t("reports.language")}>
        <option value="">${t("reports.ownLanguage")}</option>
        ${Object.entries(CATALOGUES).map(([tag, { language }]) => html`<option value=${tag} lang=${tag}>${language}</option>`)}
      </select>
      <button class="button primary" aria-busy=${make.busy}>${t("reports.make")}</button>
    </div>
  </form>`;
}

function Row({ id, report }) {
  const { status } = report;
  return html`<li>
    <a href=${addressOfReport(id, report.id)}>
      <span class="title">${titleOfReport(report)}</span>
      <span class="hint">
        ${moment(report.created_at)}
        ${status !== "complete" && html`<span class="tag ${isRunning(report) ? "" : "warning"}">${t(`reports.status.${status}`)}</span>`}
      </span>
    </a>
  </li>`;
}

async function newestFirst(id, after) {
  const { data, has_more: hasMore, next } = await api.get(reportsPath(id), { after });
  return [...(hasMore ? await newestFirst(id, next) : []), ...data.reverse()];
}

export function Reports({ thread }) {
  const conversation = thread.memory.conversation.value;
  const templates = useLoaded(() => api.get("report-templates"), []);
  const reports = usePolled(() => newestFirst(thread.id), [rewrites.value], (all) => all.some(isRunning));
  // A list that is lost for a moment must not take with it what is typed in the form.
  const earlier = useRef();
  earlier.current ??= reports.value;
  return html`<${ReportSheet} id=${thread.id}>
    <section class="writes">
      <h2>${t("reports.new")}</h2>
      <${Problem} error=${templates.error} onRetry=${templates.reload} />
      ${conversation && templates.value && earlier.current
        ? html`<${NewReport} conversation=${conversation} templates=${templates.value.data} earlier=${earlier.current} />`
        : !templates.error && !reports.error && html`<${Working} />`}
    </section>
    <${Problem} error=${reports.error} onRetry=${reports.reload} />
    ${readOnly.value && reports.value?.length === 0 && html`<p class="hint">${t("reports.none")}</p>`}
    ${reports.value?.length > 0 && html`<section>
      <h2>${t("reports.title")}</h2>
      <ul class="rows">${reports.value.map((report) => html`<${Row} key=${report.id} id=${thread.id} report=${report} />`)}</ul>
    </section>`}
  <//>`;
}
