// Short notices in the corner, and the one open dialog.

import { explain, t } from "../lib/language.js";
import { signal } from "../vendor/view.js";

const NOTICE_MS = 4000;

export const notices = signal([]);
export const dialog = signal(null);

export const closeDialog = () => (dialog.value = null);
export const dismiss = (notice) => (notices.value = notices.value.filter((other) => other !== notice));

function show(notice) {
  notices.value = [...notices.value.filter((other) => other.lead !== notice.lead), notice];
  return notice;
}

export function notify(lead, { stays } = {}) {
  const notice = show({ lead, stays });
  if (!stays) setTimeout(() => dismiss(notice), NOTICE_MS);
}

/** A warning stays until it is dismissed. */
export const warn = ({ lead, detail }) => show({ lead, detail, failed: true, stays: true });

/** The key form speaks for itself. */
export function report(error) {
  if (error.code !== "unauthorized") warn(explain(error));
}

/** Shows a notice for as long as some work takes. */
export function during(lead, work) {
  const notice = show({ lead });
  return work.finally(() => dismiss(notice));
}

export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
    notify(t("notice.copied"));
  } catch {
    report({ code: "clipboard" });
  }
}
