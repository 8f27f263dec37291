// The form that starts a conversation: plain or from a template, with documents if wanted.

import { readOnly } from "../lib/access.js";
import { api } from "../lib/api.js";
import { Draft } from "../lib/drafts.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { textBoxKeys } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { pasted } from "../state/documents.js";
import { Tray, isImage } from "../state/images.js";
import { startConversation } from "../state/library.js";
import { isInterview } from "../state/templates.js";
import { checkSize } from "../state/thread.js";
import { FileText, Paperclip, X } from "../vendor/icons.js";
import { html, useEffect } from "../vendor/view.js";
import { useTypingFocus } from "./composer.js";
import { FileButton, Icon, IconButton, Problem, Switch } from "./controls.js";
import { AttachInstead, DOCUMENT_TYPES } from "./documents.js";
import { useDrops } from "./dropping.js";
import { AddImage, Previews } from "./images.js";
import { importFiles } from "./importing.js";
import { ModelCheck } from "./model-check.js";
import { ListButton } from "./sidebar.js";
import { TemplateChoice, Variables, variablesIn } from "./templates.js";

const EXPORT = /\.(jsonl?|ndjson|zip|vtt|srt)$/i;
const MAYBE_A_TRANSCRIPT = /\.(txt|md|markdown|docx|csv|tsv|html)$/i;

const draft = new Draft("start");
const attachments = draft.part("documents");
const tray = new Tray(draft);

function Attachment({ source, onRemove }) {
  function importInstead() {
    onRemove();
    importFiles([source]);
  }
  return html`<li class="attachment">
    <${Icon} shape=${FileText} /><span class="title">${source.name}</span>
    ${source instanceof File && MAYBE_A_TRANSCRIPT.test(source.name) &&
    html`<button type="button" class="link" onClick=${importInstead}>${t("welcome.importInstead")}</button>`}
    <${IconButton} icon=${X} label=${t("documents.remove", source)} onClick=${onRemove} />
  </li>`;
}

function StartForm() {
  const templates = useLoaded(() => api.get("templates"), []);
  const { template: chosen = "", isolated = false } = draft.fields;
  const { sources: attached = [] } = attachments.fields;
  const hasResumeText = Boolean(variablesIn(draft.fields).resume);
  const box = useTypingFocus();
  const template = templates.value?.data.find(({ name }) => name === chosen);
  const setAttached = (sources) => attachments.set({ sources });
  const add = (sources) => setAttached([...(attachments.fields.sources ?? []), ...sources]);
  function addFiles(files) {
    tray.add(files.filter(isImage));
    add(files.filter((file) => !isImage(file)));
  }
  useDrops({ label: "welcome.drop", wants: ({ name }) => !EXPORT.test(name), take: addFiles });

  const start = useAction(({ target, submitter }) => {
    // After a reload, the template's fields are not in the form until the templates have come.
    if (chosen && !templates.value) return;
    const content = box.current.value.trim() && box.current.value;
    checkSize(content);
    const variables = variablesIn(Object.fromEntries(new FormData(target)));
    const documents = [...attached];
    // As a document it can be reviewed and quoted, and it is not also in the system prompt.
    if (variables.resume && isInterview(template) && !template.required.includes("resume")) {
      documents.push({ name: t("documents.resume"), text: variables.resume });
      delete variables.resume;
    }
    return startConversation(draft, { template: template?.name, variables, documents, content, images: tray.images, isolated, review: submitter?.name === "review" });
  });

  function attachText() {
    add([pasted(box.current.value)]);
    draft.set({ text: "" });
    start.reset();
  }

  const without = ["blind_spots", "questions", attached.length > 0 && !hasResumeText && "resume"];
  return html`<form class="stack" onSubmit=${start.run}>
    <h1>${t("welcome.title")}</h1>
    <p class="lede">${t("welcome.lede")}</p>
    <${ModelCheck} />
    <${Problem} error=${templates.error} onRetry=${templates.reload} />
    <${TemplateChoice} plain templates=${templates.value?.data ?? []} chosen=${template?.name ?? ""} onChoose=${(name) => draft.set({ template: name })} />
    ${template && html`<${Variables} template=${template} draft=${draft} without=${without} />`}
    <div class="box opening">
      <${Previews} tray=${tray} />
      <textarea id="message-box" ref=${box} ...${draft.field("text")} rows="3" dir="auto" required=${!template && !attached.length && tray.isEmpty} aria-label=${t("composer.label")}
        placeholder=${t(template ? "welcome.assistantOpens" : "welcome.placeholder")} onKeyDown=${textBoxKeys()} onPaste=${tray.paste} />
      <ul>
        ${attached.map((source) => html`<${Attachment} source=${source} onRemove=${() => setAttached(attached.filter((other) => other !== source))} />`)}
      </ul>
      <div class="buttons">
        <${AddImage} tray=${tray} />
        <${FileButton} class="row-button" multiple accept=${DOCUMENT_TYPES} onFiles=${addFiles}>
          <${Icon} shape=${Paperclip} />${t("welcome.attach")}
        <//>
        ${isInterview(template) && (attached.length > 0 || hasResumeText) &&
        html`<button class="button" name="review" aria-busy=${start.busy}>${t("welcome.review")}</button>`}
        <button class="button primary" aria-busy=${start.busy}>${t("welcome.start")}</button>
      </div>
    </div>
    <${Problem} error=${start.error}>
      ${start.error?.code === "message_too_large" && html`<${AttachInstead} onAttach=${attachText} />`}
    <//>
    <div class="privacy">
      <${Switch} checked=${isolated} onClick=${() => draft.set({ isolated: !isolated })}>${t("sharing.private")}<//>
      ${isolated && html`<p class="hint">${t("sharing.privateAbout")}</p>`}
    </div>
    <p class="hint">${t("welcome.import")}</p>
  </form>`;
}

function ForReader() {
  return html`<div class="stack"><h1>${t("welcome.readerTitle")}</h1><p class="lede">${t("welcome.readerLede")}</p></div>`;
}

export function Welcome() {
  useEffect(() => void (document.title = "threadkeep"), []);
  return html`<main class="chat welcome">
    <header class="bar"><${ListButton} /></header>
    <div class="scroller"><${readOnly.value ? ForReader : StartForm} /></div>
  </main>`;
}
