// The page's language: its strings, numbers and dates.

import en from "../strings/en.js";
import zhHans from "../strings/zh-Hans.js";
import zhHant from "../strings/zh-Hant.js";
import { computed, effect } from "../vendor/view.js";
import { preference } from "./storage.js";

export const CATALOGUES = { en, "zh-Hant": zhHant, "zh-Hans": zhHans };
const SECONDS = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };

function browsersLanguage() {
  const locales = navigator.languages.filter((tag) => /^(en|zh)(-[a-z0-9]+)*$/i.test(tag));
  const first = new Intl.Locale(locales[0] ?? "en").maximize();
  return first.language === "zh" ? `zh-${first.script === "Hant" ? "Hant" : "Hans"}` : "en";
}

export const chosenLanguage = preference("language");
export const language = computed(() =>
  chosenLanguage.value in CATALOGUES ? chosenLanguage.value : browsersLanguage(),
);
effect(() => {
  document.documentElement.lang = language.value;
});

const formats = computed(() => ({
  number: new Intl.NumberFormat(language.value),
  moment: new Intl.DateTimeFormat(language.value, { dateStyle: "medium", timeStyle: "short" }),
  relative: new Intl.RelativeTimeFormat(language.value, { numeric: "auto" }),
  plural: new Intl.PluralRules(language.value),
}));

export const number = (value) => formats.value.number.format(value);
export const moment = (time) => formats.value.moment.format(new Date(time));

/** The day on which a moment fell in a zone. Without a zone that this browser knows, its own is used. */
export function day(time, timeZone) {
  try {
    return new Date(time).toLocaleDateString(language.value, { dateStyle: "medium", timeZone });
  } catch {
    return new Date(time).toLocaleDateString(language.value, { dateStyle: "medium" });
  }
}

/** An ISO day, month or year, or two days joined by a slash. These are in no zone. */
export function period(iso) {
  const [first, last = first] = iso.split("/");
  const [, month, date] = first.split("-");
  const options = { year: "numeric", month: month && "short", day: date && "numeric", timeZone: "UTC" };
  return new Intl.DateTimeFormat(language.value, options).formatRange(new Date(first), new Date(last));
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const unit = Object.keys(SECONDS).find((name) => seconds >= SECONDS[name]);
  return unit ? formats.value.relative.format(-Math.floor(seconds / SECONDS[unit]), unit) : t("time.now");
}

/** The string for `key`, with each `{name}` filled in. An entry with plural forms is chosen by `count`. */
export function t(key, values = {}) {
  const entry = CATALOGUES[language.value][key] ?? key;
  const text = entry.other ? (entry[formats.value.plural.select(values.count)] ?? entry.other) : entry;
  return text.replace(/\{(\w+)\}/g, (_, name) => (name === "count" ? number(values.count) : values[name]));
}

/** For names that the server gives. The built-in ones are in the catalogues; an operator's own are not. */
export const named = (key, fallback) => (key in en ? t(key) : fallback);
