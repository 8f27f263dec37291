// Short notices in the corner, and the one open dialog.

import { explain } from "../lib/errors.js";
import { unseenError } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { signal } from "../vendor/view.js";

const NOTICE_MS = 4000;

export const notices = signal([]);
export const dialog = signal(null);

export const closeDialog = () => (dialog.value = null);
export const dismiss = (notice) => (notices.value = notices.value.filter((other) => other !== notice));

function show(notice) {
  notices.value = [...notices.value.filter((other) => other.lead !== notice.lead || other.subject !== notice.subject), notice];
  return notice;
}

export function notify(lead, { stays } = {}) {
  const notice = show({ lead, stays });
  if (!stays) setTimeout(() => dismiss(notice), NOTICE_MS);
}

/** A warning stays until it is dismissed. It takes what `explain` gives, and a `link` of `{href, label}`. */
export const warn = (notice) => show({ ...notice, failed: true, stays: true });

/** The key form speaks for itself. */
export function report(error) {
  if (error.code !== "unauthorized") warn(explain(error));
}

unseenError.subscribe((error) => {
  if (!error || error.code === "unauthorized") return;
  const { lead, subject, detail } = explain(error);
  warn({ lead: t("notice.unfinished"), subject: subject ? `${subject}: ${lead}` : lead, detail });
});

/** A button's handler for work that has no place of its own to show an error. The button is busy until it ends. */
export const pressed = (work) => async (event) => {
  const button = event.currentTarget;
  button.setAttribute("aria-busy", "true");
  try {
    await work(event);
  } catch (error) {
    report(error);
  }
  button.removeAttribute("aria-busy");
};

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
