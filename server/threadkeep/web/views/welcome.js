// The form that starts a conversation: plain or from a template, with a document if wanted.

import { api } from "../lib/api.js";
import { useAction, useLoaded } from "../lib/hooks.js";
import { textBoxKeys } from "../lib/keys.js";
import { t } from "../lib/language.js";
import { startConversation } from "../state/library.js";
import { checkSize } from "../state/thread.js";
import { FileText, Paperclip, X } from "../vendor/icons.js";
import { html, useEffect, useState } from "../vendor/view.js";
import { useTypingFocus } from "./composer.js";
import { Field, FileButton, Icon, IconButton, Problem, Switch } from "./controls.js";
import { DOCUMENT_TYPES } from "./documents.js";
import { ListButton } from "./sidebar.js";

const readable = (name) => name.replace(/[_-]+/g, " ").replace(/^./, (first) => first.toUpperCase());

/** The built-in templates and their variables are in the catalogues; an operator's own go by their names. */
const named = (key, fallback) => (t(key) === key ? fallback : t(key));

function TemplateChoice({ templates, chosen, onChoose }) {
  const option = (template, label) => html`<label class="chip">
    <input type="radio" name="template" checked=${template === chosen} onChange=${() => onChoose(template)} />${label}
  </label>`;
  return html`<div class="chips" role="radiogroup" aria-label=${t("welcome.template")}>
    ${option(null, t("welcome.plain"))}
    ${templates.map((template) => option(template, named(`template.${template.name}`, readable(template.name))))}
  </div>`;
}

function Variables({ template }) {
  return html`
    <p class="hint">${named(`template.${template.name}.about`, template.description)}</p>
    <div class="variables">
      ${[...new Set([...template.required, ...template.variables])].map((name) => {
        const required = template.required.includes(name);
        return html`<${Field} key=${name} label=${named(`variable.${name}`, readable(name))}>
          <textarea name="variable:${name}" rows="1" required=${required} placeholder=${required ? "" : t("welcome.optional")} />
        <//>`;
      })}
    </div>
  `;
}

export function Welcome() {
  const templates = useLoaded(() => api.get("templates"), []);
  const [template, setTemplate] = useState(null);
  const [file, setFile] = useState(null);
  const [isolated, setIsolated] = useState(false);
  const box = useTypingFocus();
  useEffect(() => void (document.title = "threadkeep"), []);

  const start = useAction(({ target: { elements } }) => {
    const content = box.current.value.trim() && box.current.value;
    checkSize(content);
    const filled = (template?.variables ?? []).map((name) => [name, elements[`variable:${name}`].value.trim()]);
    const variables = Object.fromEntries(filled.filter(([, value]) => value));
    return startConversation({ template: template?.name, variables, file, content, isolated });
  });

  return html`<main class="chat welcome">
    <header class="bar"><${ListButton} /></header>
    <div class="scroller">
      <form class="stack" onSubmit=${start.run}>
        <h1>${t("welcome.title")}</h1>
        <p class="lede">${t("welcome.lede")}</p>
        <${Problem} error=${templates.error} onRetry=${templates.reload} />
        <${TemplateChoice} templates=${templates.value?.data ?? []} chosen=${template} onChoose=${setTemplate} />
        ${template && html`<${Variables} template=${template} />`}
        <div class="box opening">
          <textarea id="message-box" ref=${box} rows="3" dir="auto" required=${!template && !file} aria-label=${t("composer.label")}
            placeholder=${t(template ? "welcome.assistantOpens" : "welcome.placeholder")} onKeyDown=${textBoxKeys()} />
          <div class="buttons">
            ${file
              ? html`<span class="attachment">
                  <${Icon} shape=${FileText} /><span class="title">${file.name}</span>
                  <${IconButton} icon=${X} label=${t("documents.remove", { name: file.name })} onClick=${() => setFile(null)} />
                </span>`
              : html`<${FileButton} class="row-button" accept=${DOCUMENT_TYPES} onFiles=${([chosen]) => setFile(chosen)}>
                  <${Icon} shape=${Paperclip} />${t("welcome.attach")}
                <//>`}
            <button class="button primary" aria-busy=${start.busy}>${t("welcome.start")}</button>
          </div>
        </div>
        <${Problem} error=${start.error} />
        <div class="privacy">
          <${Switch} checked=${isolated} onClick=${() => setIsolated(!isolated)}>${t("sharing.private")}<//>
          ${isolated && html`<p class="hint">${t("sharing.privateAbout")}</p>`}
        </div>
        <p class="hint">${t("welcome.import")}</p>
      </form>
    </div>
  </main>`;
}
