// Choosing a template and filling in its variables, for a new conversation or one that is under way.

import { api } from "../lib/api.js";
import { inChat } from "../lib/drafts.js";
import { language, named, t } from "../lib/language.js";
import { report } from "../state/notices.js";
import { addressOfReport } from "../state/place.js";
import { editedLeads, leadsIn } from "../state/reports.js";
import { isInterview, templateOf } from "../state/templates.js";
import { html } from "../vendor/view.js";
import { Chips, Field } from "./controls.js";
import { ask } from "./dialog.js";

const PREFIX = "variable:";
const LISTS = ["blind_spots", "questions"];

const readable = (name) => name.replace(/[_-]+/g, " ").replace(/^./, (first) => first.toUpperCase());

/** The variables that are filled in among a form's fields. */
export function variablesIn(fields) {
  const own = Object.entries(fields).filter(([name, value]) => name.startsWith(PREFIX) && value.trim());
  return Object.fromEntries(own.map(([name, value]) => [name.slice(PREFIX.length), value.trim()]));
}

/** With `plain`, none may be chosen, whose name is empty. */
export function TemplateChoice({ templates, plain, ...choice }) {
  const options = templates.map(({ name }) => [name, named(`template.${name}`, readable(name))]);
  return html`<${Chips} name="template" label=${t("welcome.template")} options=${plain ? [["", t("welcome.plain")], ...options] : options} ...${choice} />`;
}

/** An interview's optional variables in `without` get no field. */
export function Variables({ template, draft, values = {}, without }) {
  const optional = template.variables.filter((name) => !(isInterview(template) && without.includes(name)));
  const names = [...new Set([...template.required, ...optional])].sort((a, b) => LISTS.includes(a) - LISTS.includes(b));
  return html`
    <p class="hint">${named(`template.${template.name}.about`, template.description)}</p>
    <div class="variables">
      ${names.map((name) => {
        const required = template.required.includes(name);
        return html`<${Field} key=${name} label=${named(`variable.${name}`, readable(name))}>
          <textarea ...${draft.field(PREFIX + name, values[name])} class=${LISTS.includes(name) && "lines"} rows="1" dir="auto"
            required=${required} placeholder=${required ? "" : t("welcome.optional")} />
        <//>`;
      })}
    </div>
  `;
}

function Refill({ templates, conversation, draft, leads }) {
  const noted = templateOf(conversation);
  const find = (wanted) => templates.find(({ name }) => name === wanted);
  const usual = language.value === "zh-Hant" ? "interview-zh-tw" : "interview";
  const template = find(draft.fields.template) ?? find(noted?.name) ?? find(usual) ?? templates[0];
  const values = { ...noted?.variables, ...leads };
  return html`
    <${TemplateChoice} templates=${templates} chosen=${template.name} onChoose=${(name) => draft.set({ template: name })} />
    <${Variables} template=${template} draft=${draft} values=${values} without=${["resume", "transcript"].filter((name) => !values[name])} />
    ${conversation.system && !noted && html`<p class="banner">${t("template.replaces")}</p>`}
  `;
}

/** With a `review`, the person may edit its blind spots and questions before the interviewer gets them. */
export async function askForTemplate(thread, review) {
  const leads = review && leadsIn(review);
  try {
    const [conversation, { data }] = await Promise.all([api.get(thread.path), api.get("templates")]);
    const templates = leads && data.some(isInterview) ? data.filter(isInterview) : data;
    const draft = review ? editedLeads(thread.id, review.id) : inChat(thread.id, "template");
    ask({
      draft,
      title: t(leads ? "template.interviewTitle" : "template.use"),
      verb: t(conversation.last_seq ? "template.goOn" : "welcome.start"),
      wide: true,
      body: html`<${Refill} templates=${templates} conversation=${conversation} draft=${draft} leads=${leads} />`,
      onSubmit: (fields) => thread.goOnAs(fields.template, variablesIn(fields)),
    });
  } catch (error) {
    report(error);
  }
}

/** The next step, for an interview that is prepared and not begun, or a transcript that the model has no part in. */
export function TemplateOffer({ thread }) {
  const conversation = thread.memory.conversation.value;
  const slots = thread.scrollback.slots.value;
  if (!conversation || !slots || conversation.closed) return null;
  if (!slots.length && templateOf(conversation)) {
    return html`<p class="offer hint writes"><a class="link" href=${addressOfReport(thread.id)}>${t("template.prepared")}</a></p>`;
  }
  // Only an import gives the assistant a name.
  const isTranscript = slots.slice(-4).some((slot) => slot.peek().role === "assistant" && slot.peek().name);
  return isTranscript && !conversation.system && html`<p class="offer hint writes">
    ${t("template.offer")}${" "}
    <button type="button" class="link" onClick=${() => askForTemplate(thread)}>${t("template.use")}</button>
  </p>`;
}
