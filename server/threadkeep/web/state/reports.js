// Making, retrying and saving a conversation's reports.

import { api, conversationPath, newKey } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { saveAs } from "./files.js";

export const REVIEW = "resume-review";

export const reportsPath = (id, reportId) => `${conversationPath(id)}/reports${reportId ? `/${reportId}` : ""}`;
export const isRunning = ({ status }) => status === "running";

/** Returns at once. Given a failed report, it tries that again. Asked again after a lost answer, it makes no second one. */
export async function makeReport(id, { template, criteria, language, key }) {
  const wanted = { template, criteria: criteria?.length ? criteria : null, language: language || null };
  const unanswered = inChat(id, "asked");
  const asked = JSON.stringify(wanted);
  key ??= unanswered.fields.asked === asked ? unanswered.fields.key : newKey();
  unanswered.set({ asked, key });
  const report = await api.post(reportsPath(id), { ...wanted, key, wait_seconds: 0 });
  unanswered.clear();
  return report;
}

export function saveReport({ id, title }, report, format) {
  return saveAs(format, reportsPath(id, report.id), [title?.slice(0, 60), report.title].filter(Boolean).join(" · "));
}

export const editedLeads = (id, reportId) => inChat(id, "interview", reportId);

/** What a review gives an interview's template: a line for each blind spot and each question. */
export function leadsIn({ findings }) {
  const line = ({ title, text }) => [title, text].filter(Boolean).join(": ").replace(/\s+/g, " ");
  const lines = (name) => findings.filter(({ section }) => section === name).map(line).join("\n");
  return { blind_spots: lines("blind_spot"), questions: lines("question") };
}
