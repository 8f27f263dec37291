// One report: its progress, then its findings, with each quote leading to its place.

import { readOnly } from "../lib/access.js";
import { api } from "../lib/api.js";
import { useAction, usePolled } from "../lib/hooks.js";
import { moment, t } from "../lib/language.js";
import { rewrites } from "../state/erasing.js";
import { dialog, pressed } from "../state/notices.js";
import { addressOf, addressOfReport, wayOn } from "../state/place.js";
import { editedLeads, isRunning, makeReport, reportsPath, saveReport } from "../state/reports.js";
import { Download, Trash2, TriangleAlert } from "../vendor/icons.js";
import { html, useEffect } from "../vendor/view.js";
import { Icon, IconButton, Problem, Working } from "./controls.js";
import { ask } from "./dialog.js";
import { PageDialog, nameOfDocument, useDocuments } from "./documents.js";
import { ReportSheet, titleOfReport } from "./reports.js";
import { askForTemplate } from "./templates.js";

const SCORES = [1, 2, 3, 4, 5];
/** These are about what a résumé does not say, so they may well have nothing to quote. */
const NEED_NO_QUOTE = ["blind_spot", "question"];

const Warning = ({ children }) => html`<span class="tag warning"><${Icon} shape=${TriangleAlert} />${children}</span>`;

function Place({ id, quote, documents }) {
  if (!quote.verified) return html`<${Warning}>${t("report.unverified")}<//>`;
  if (quote.seq) return html`<a class="link" href=${addressOf(id, quote.seq)}>${t("report.message", quote)}</a>`;
  if (!documents) return null;
  const name = nameOfDocument(documents, quote.document_id);
  const show = () => (dialog.value = html`<${PageDialog} id=${id} name=${name} quote=${quote} />`);
  return html`<button type="button" class="link" onClick=${show}>${t("receipt.page", { name, page: quote.page })}</button>`;
}

function Score({ score }) {
  return html`<span class="score">
    ${SCORES.map((step) => html`<span class=${step <= score && "reached"} />`)}${t("report.score", { score })}
  </span>`;
}

function Finding({ finding: { section, title, text, score, supported, quotes }, ...where }) {
  return html`<li class="finding">
    <header>
      ${title && html`<h4 dir="auto">${title}</h4>`}
      ${score !== null && html`<${Score} score=${score} />`}
      ${!supported && (NEED_NO_QUOTE.includes(section) ? html`<span class="hint">${t("report.noQuote")}</span>` : html`<${Warning}>${t("report.noEvidence")}<//>`)}
    </header>
    ${text && html`<p class="verbatim" dir="auto">${text}</p>`}
    ${quotes.map(
      (quote) => html`<blockquote class="source ${quote.verified ? "" : "unverified"}">
        <p class="verbatim" dir="auto">${quote.text}</p>
        <${Place} quote=${quote} ...${where} />
      </blockquote>`,
    )}
  </li>`;
}

function Findings({ thread, report }) {
  const documents = useDocuments(thread).value;
  return Object.entries(report.headings).map(([name, heading]) => {
    const own = report.findings.filter(({ section }) => section === name);
    return html`<section>
      <h3 class="label" lang=${report.language}>${heading}</h3>
      ${own.length
        ? html`<ul class="stack">${own.map((finding) => html`<${Finding} finding=${finding} id=${thread.id} documents=${documents} />`)}</ul>`
        : html`<p class="hint">${t("receipt.nothing")}</p>`}
    </section>`;
  });
}

function Complete({ thread, report }) {
  const conversation = thread.memory.conversation.value;
  const save = (format, label) => html`<button type="button" class="button" onClick=${pressed(() => saveReport(conversation, report, format))}>
    <${Icon} shape=${Download} />${label}
  </button>`;
  return html`
    <p class="banner" lang=${report.language}>${report.notice}</p>
    ${conversation && html`<div class="buttons">
      ${"blind_spot" in report.headings && !conversation.closed &&
      html`<button type="button" class="button primary writes" onClick=${pressed(() => askForTemplate(thread, report))}>
        ${t(conversation.last_seq ? "report.askThese" : "report.startInterview")}
      </button>`}
      ${save("html", t("report.saveHtml"))}${save("markdown", "Markdown")}
    </div>`}
    <${Findings} thread=${thread} report=${report} />
  `;
}

function Failed({ id, report, reload }) {
  const retry = useAction(async () => {
    const go = wayOn();
    go(addressOfReport(id, (await makeReport(id, report)).id));
    reload();
  });
  return html`<${Problem} error=${retry.error ?? report.error ?? {}} onRetry=${!readOnly.value && retry.run} />`;
}

function Running({ progress: { done, total } }) {
  return html`<div class="stack">
    <${Working}>${t("report.running", { done, total })}<//>
    <progress max=${total} value=${done || undefined} aria-label=${t("reports.status.running")} />
    <p class="hint">${t("report.runningHint")}</p>
  </div>`;
}

export function Report({ thread, reportId }) {
  const { id } = thread;
  const path = reportsPath(id, reportId);
  const { value: report, error, reload } = usePolled(() => api.get(path), [rewrites.value], isRunning);
  useEffect(() => void (report?.status === "erased" && editedLeads(id, reportId).clear()), [report?.status]);
  const remove = () =>
    ask({
      title: t("report.delete"),
      verb: t("chat.delete"),
      danger: true,
      body: html`<p>${t("report.deleteBody")}</p>`,
      async onSubmit() {
        const go = wayOn();
        await api.delete(path);
        editedLeads(id, reportId).clear();
        go(addressOfReport(id));
      },
    });
  const facts = report && [moment(report.created_at), report.model, report.through_seq > 0 && t("summary.through", { seq: report.through_seq })];
  return html`<${ReportSheet} id=${id}>
    <${Problem} error=${error} onRetry=${reload} />
    ${!report && !error && html`<${Working} />`}
    ${report && html`<header>
      <div><h2>${titleOfReport(report)}</h2><p class="hint">${facts.filter(Boolean).join(" · ")}</p></div>
      <${IconButton} class="writes" icon=${Trash2} label=${t("report.delete")} onClick=${remove} />
    </header>`}
    ${report?.status === "running" && html`<${Running} progress=${report.progress} />`}
    ${report?.status === "failed" && html`<${Failed} id=${id} report=${report} reload=${reload} />`}
    ${report?.status === "erased" && html`<p class="banner">${t("report.erased")}</p>`}
    ${report?.status === "complete" && html`<${Complete} thread=${thread} report=${report} />`}
  <//>`;
}
