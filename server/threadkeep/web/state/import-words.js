// What an import did, or would do, in the page's language.

import { named, number, t } from "../lib/language.js";

// `outcomeOf` tells of these.
const EXTENDED = "conversations imported before";

/** What was added, or would be, and what was there already. */
export function outcomeOf(answers) {
  const sum = (count) => answers.reduce((total, answer) => total + count(answer), 0);
  const counts = {
    "notice.imported": sum(({ data }) => data.length),
    "import.new": sum(({ preview }) => preview?.new ?? 0),
    "import.extended": sum(({ extended }) => extended.length),
    "import.existing": sum(({ existing, extended }) => existing.length - extended.length),
    "import.profiles": sum(({ profiles }) => profiles.length),
  };
  return Object.entries(counts).flatMap(([key, count]) => (count ? t(key, { count }) : [])).join(" · ");
}

export function leftOut(answers) {
  const counts = new Map();
  for (const [things, count] of answers.flatMap(({ skipped }) => Object.entries(skipped))) {
    if (!things.startsWith(EXTENDED)) counts.set(things, (counts.get(things) ?? 0) + count);
  }
  const what = [...counts].map(([things, count]) => `${named(`skipped.${things}`, things)} (${number(count)})`).join(" · ");
  return what && t("notice.skipped", { what });
}

/** What an import that failed half way had stored. */
export function storedBefore({ message = "" }) {
  const [, count] = /before that are imported \(([\d,]+)\)/.exec(message) ?? [];
  return count ? t("notice.imported", { count: Number(count.replaceAll(",", "")) }) : "";
}
