// What each file holds and the choices that it leaves open, shown before anything is stored.

import { isPassing, mayBeEncoding } from "../lib/errors.js";
import { language, number, t } from "../lib/language.js";
import { leftOut, outcomeOf, storedBefore } from "../state/import-words.js";
import { Batch } from "../state/imports.js";
import { closeDialog, dialog } from "../state/notices.js";
import { goTo, place } from "../state/place.js";
import { html, useId, useLayoutEffect } from "../vendor/view.js";
import { Field, Problem } from "./controls.js";
import { Dialog } from "./dialog.js";

const DATE_ORDERS = ["dmy", "mdy", "ymd"];
// Each with the language or script that it is for.
const ENCODINGS = [
  ["utf-8", "UTF-8"],
  ["utf-16", "UTF-16"],
  ["cp950", "Big5", "zh-Hant"],
  ["gb18030", "GBK", "zh-Hans"],
  ["cp932", "Shift JIS", "ja"],
  ["euc-jp", "EUC-JP", "ja"],
  ["cp949", "EUC-KR", "ko"],
  ["cp1252", "Windows-1252", "Latn"],
  ["cp1250", "Windows-1250", "Latn"],
  ["cp1251", "Windows-1251", "Cyrl"],
  ["koi8-r", "KOI8-R", "Cyrl"],
  ["cp1253", "Windows-1253", "el"],
  ["cp1254", "Windows-1254", "tr"],
  ["cp1255", "Windows-1255", "he"],
  ["cp1256", "Windows-1256", "ar"],
  ["cp874", "Windows-874", "th"],
];

let shown = null;

export function importFiles(files) {
  if (!files.length) return;
  if (!shown) dialog.value = html`<${ImportDialog} batch=${(shown = new Batch())} key=${shown} />`;
  shown.add(files);
}

function ImportDialog({ batch }) {
  useLayoutEffect(() => {
    const openedAt = place.peek();
    return () => {
      shown = null;
      batch.close(openedAt);
    };
  }, []);
  const items = batch.items.value;
  const ready = items.filter(({ isReady }) => isReady).length;
  const isStoring = batch.at("queued", "storing").length > 0;
  const store = async () => ready && (await batch.store()) && closeDialog();
  return html`<${Dialog} title=${t("import.button")} wide>
    <div class="stack imports">
      ${items.map((item) => html`<${File} key=${item} item=${item} />`)}
      <div class="buttons">
        <button type="button" class="button" onClick=${closeDialog}>${t(isStoring || batch.at("stored").length ? "import.done" : "action.cancel")}</button>
        <button type="button" class="button primary" aria-disabled=${!ready} aria-busy=${isStoring} onClick=${store}>
          ${items.length > 1 && ready ? t("import.goSome", { count: ready }) : t("import.go")}
        </button>
      </div>
    </div>
  <//>`;
}

function File({ item }) {
  const id = useId();
  const { stage, answer, error } = item.state.value;
  const isOpen = ["reading", "read", "failed"].includes(stage);
  const isWorking = ["reading", "queued", "storing"].includes(stage);
  const preview = isOpen && answer?.preview;
  const earlier = preview && !preview.new && answer.existing[0];
  return html`<section class="stack" aria-labelledby=${id} data-stage=${stage}>
    <header>
      <h3 id=${id}>${item.file.name}</h3>
      <p role="status">${isWorking ? t(`import.${stage}`) : answer && outcomeOf([answer])}</p>
      ${earlier && html`<button type="button" class="link" onClick=${() => (closeDialog(), goTo(earlier))}>${t("import.open")}</button>`}
      ${isWorking && html`<${Progress} item=${item} label=${id} />`}
    </header>
    ${error && html`<${Refusal} item=${item} error=${error} />`}
    ${preview?.fault && html`<${Problem} error=${{ code: "invalid_request", message: preview.fault }}><p>${t("import.restIsGood")}</p><//>`}
    ${preview && html`<${Preview} preview=${preview} zone=${item.options.value.timezone ?? answer.assumed.timezone} />`}
    ${isOpen && html`<${Choices} item=${item} />`}
    ${(preview || stage === "stored") && leftOut([answer]) && html`<p class="hint">${leftOut([answer])}</p>`}
  </section>`;
}

// Two elements, since one that has had a value cannot go back to having none.
const Progress = ({ item: { share }, label }) =>
  share.value === undefined ? html`<progress key="sending" aria-labelledby=${label} />` : html`<progress aria-labelledby=${label} value=${share.value} />`;

function Refusal({ item, error }) {
  const stored = storedBefore(error);
  return html`<${Problem} error=${error} onRetry=${isPassing(error) || error.code === "conflict" ? item.preview : null}>${stored && html`<p>${stored}</p>`}<//>`;
}

const who = ({ name, role }) => name ?? t(`role.${role}`);

function Preview({ preview: { formats, messages, speakers, first_at: first, last_at: last, lines }, zone }) {
  const dates = datesIn(zone);
  const titles = Object.entries(formats).map(([name, title]) => (name === "transcript" ? t("import.transcript") : title));
  return html`
    <dl>
      <dt>${t("import.format")}</dt>
      <dd>${titles.join(", ")} · ${t("import.messages", { count: messages })}</dd>
      <dt>${t("import.speakers")}</dt>
      <dd>${speakers.map((each, n) => html`${n > 0 && ", "}<bdi>${who(each)}</bdi> (${number(each.messages)})`)}</dd>
      <dt>${t("import.dates")}</dt>
      <dd>${first ? dates.formatRange(new Date(first), new Date(last)) : t("import.noDates")}</dd>
    </dl>
    ${lines.length > 0 &&
    html`<ol aria-label=${t("import.firstLines")}>
      ${lines.map((line) => html`<li data-role=${line.role}><bdi>${who(line)}</bdi> <span dir="auto">${line.content}</span></li>`)}
    </ol>`}
  `;
}

function datesIn(timeZone) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  try {
    return new Intl.DateTimeFormat(language.value, { ...style, timeZone });
  } catch {
    return new Intl.DateTimeFormat(language.value, style);
  }
}

/** Only those that the file left open, or that were chosen already. */
function Choices({ item }) {
  const { answer, error } = item.state.value;
  const now = { ...answer?.assumed, ...item.options.value };
  const select = (name, options) => html`<${Field} label=${t(`import.${name}`)}>
    <select onChange=${({ target }) => item.choose({ [name]: target.value })}>
      ${options.map(([value, text]) => html`<option value=${value} selected=${value === (item.options.value[name] ?? (name === "encoding" ? "" : now[name]))}>${text}</option>`)}
    </select>
  <//>`;
  const asksEncoding = "encoding" in now || (error && mayBeEncoding(error));
  const zones = () => [...new Set([now.timezone, "UTC", Intl.DateTimeFormat().resolvedOptions().timeZone, ...Intl.supportedValuesOf("timeZone")])].sort();
  return html`
    ${answer?.preview && html`<${Assistants} item=${item} preview=${answer.preview} />`}
    ${(now.date_order || now.timezone || asksEncoding) &&
    html`<div class="choices">
      ${now.date_order && select("date_order", DATE_ORDERS.map((order) => [order, t(`import.${order}`)]))}
      ${now.timezone && select("timezone", zones().map((zone) => [zone, zone.replaceAll("_", " ")]))}
      ${asksEncoding && select("encoding", [["", detected(answer?.assumed.encoding)], ...ENCODINGS.map(describeEncoding)])}
    </div>`}
  `;
}

function detected(encoding) {
  if (!encoding) return t("import.detected");
  return t("import.detectedAs", { name: ENCODINGS.find(([value]) => value === encoding)?.[1] ?? encoding });
}

function describeEncoding([value, name, code]) {
  const names = code && new Intl.DisplayNames(language.value, { type: /^[A-Z]/.test(code) ? "script" : "language" });
  return [value, code ? `${names.of(code)} (${name})` : name];
}

function Assistants({ item, preview: { speakers, assistant_choices: choices } }) {
  const named = speakers.filter(({ name, role }) => name && role !== "system");
  const names = [...new Set([...named.map(({ name }) => name), ...choices])];
  if (names.length < 2 && !choices.length && !item.options.value.assistant?.length) return null;
  const taken = named.filter(({ role }) => role === "assistant").map(({ name }) => name);
  const chosen = item.stage === "reading" ? (item.options.value.assistant ?? taken) : taken;
  const toggle = (name) => item.choose({ assistant: chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name] });
  return html`<fieldset class=${choices.length ? "needed" : ""}>
    <legend>${t(choices.length ? "import.chooseAssistant" : "import.assistant")}</legend>
    <div class="chips">
      ${names.map((name) => html`<label key=${name} class="chip"><input type="checkbox" checked=${chosen.includes(name)} onChange=${() => toggle(name)} />${name}</label>`)}
    </div>
  </fieldset>`;
}
