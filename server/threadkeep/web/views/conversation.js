// An open conversation: its heading, and its transcript or its reports, beside its memory.

import { inChat } from "../lib/drafts.js";
import { t } from "../lib/language.js";
import { attachEach } from "../state/documents.js";
import { Tray, isImage } from "../state/images.js";
import { deleteConversation, exportConversation } from "../state/library.js";
import { notify, report } from "../state/notices.js";
import { addressOf, addressOfReport, goTo, memoryOpen, place, wayOn } from "../state/place.js";
import { Thread } from "../state/thread.js";
import { ArrowUp, Check, Download, Eraser, EyeOff, FileText, Layers, Pencil, RefreshCw, Trash2, UserRound } from "../vendor/icons.js";
import { html, useEffect, useLayoutEffect, useMemo } from "../vendor/view.js";
import { Composer } from "./composer.js";
import { Icon, focusSoon } from "./controls.js";
import { DraftField, ask } from "./dialog.js";
import { useDrops } from "./dropping.js";
import { askToForget } from "./forget.js";
import { MemoryPanel } from "./memory-panel.js";
import { Menu } from "./menu.js";
import { Report } from "./report.js";
import { Reports } from "./reports.js";
import { titleOf } from "./rows.js";
import { ListButton } from "./sidebar.js";
import { askForTemplate } from "./templates.js";
import { Transcript } from "./transcript.js";
import { Salvage } from "./unsent.js";

const ANNOUNCED_CHARACTERS = 1000;
// A text file may be a transcript, and is imported.
const SURELY_A_DOCUMENT = /\.(pdf|docx)$/i;

function toStart(thread) {
  goTo(thread.id); // A report may be in the transcript's place.
  thread.scrollback.revealFirst().catch(report);
}

function actionsOn(conversation, thread) {
  const { memory } = thread;
  const draft = inChat(thread.id, "title");
  const rename = () =>
    ask({
      title: t("chat.rename"),
      verb: t("action.save"),
      draft,
      body: html`<${DraftField} draft=${draft} name="title" initial=${conversation.title ?? ""} label=${t("chat.titleLabel")} required autofocus />`,
      onSubmit: ({ title }) => memory.rename(title.trim()),
    });
  const remove = () =>
    ask({
      title: t("chat.deleteTitle"),
      verb: t("chat.delete"),
      danger: true,
      body: html`<p>${t("chat.deleteBody", { title: titleOf(conversation) })}</p>`,
      onSubmit: () => deleteConversation(conversation.id),
    });
  function finish() {
    const go = wayOn();
    memory.setClosed(true).then(() => go(addressOfReport(thread.id)), report);
  }
  const save = (format) => () => exportConversation(conversation, format).catch(report);
  return [
    { icon: ArrowUp, label: t("chat.toStart"), run: () => toStart(thread), reads: true },
    { icon: Pencil, label: t("chat.rename"), run: rename },
    { icon: UserRound, label: t("template.use"), run: () => askForTemplate(thread) },
    conversation.closed
      ? { icon: RefreshCw, label: t("chat.reopen"), run: () => memory.setClosed(false).catch(report) }
      : { icon: Check, label: t("chat.finish"), run: finish },
    { icon: Download, label: t("chat.exportMarkdown"), run: save("markdown"), reads: true },
    { icon: Download, label: t("chat.exportJson"), run: save("json"), reads: true },
    { icon: Eraser, label: t("forget.open"), run: () => askToForget(conversation) },
    { icon: Trash2, label: t("chat.delete"), run: remove, danger: true },
  ];
}

function Heading({ thread }) {
  const conversation = thread.memory.conversation.value;
  const title = conversation ? titleOf(conversation) : t("state.loading");
  useEffect(() => void (document.title = `${title} · threadkeep`), [title]);

  function toggleMemory() {
    memoryOpen.value = !memoryOpen.value;
    focusSoon("#close-memory");
  }

  return html`<header class="bar">
    <${ListButton} />
    <h1 class="title" dir="auto">${title}</h1>
    ${conversation?.settings.isolated && html`<span class="tag"><${Icon} shape=${EyeOff} />${t("list.private")}</span>`}
    ${conversation && html`<${Menu} label=${t("chat.actions")} items=${actionsOn(conversation, thread)} />`}
    <a class="button" href=${addressOfReport(thread.id)}><${Icon} shape=${FileText} /><span class="roomy">${t("reports.title")}</span></a>
    <button type="button" id="open-memory" class="button" onClick=${toggleMemory}>
      <${Icon} shape=${Layers} /><span class="roomy">${t("memory.title")}</span>
    </button>
  </header>`;
}

function Connection({ thread }) {
  return html`<div role="status">
    ${thread.link.value === "offline" &&
    html`<p class="banner">
      ${t("chat.offline")}<button type="button" class="link" onClick=${thread.reconnect}>${t("chat.reconnect")}</button>
    </p>`}
  </div>`;
}

// A screen reader gets each reply once, whole, and not word by word.
function Announcer({ thread }) {
  return html`<p class="unseen" aria-live="polite">${thread.finished.value?.content.slice(0, ANNOUNCED_CHARACTERS)}</p>`;
}

function Gone({ thread }) {
  return html`<main class="chat welcome gone">
    <header class="bar"><${ListButton} /></header>
    <div class="scroller">
      <div class="stack">
        <h1>${t("chat.goneTitle")}</h1>
        <p class="lede">${t("chat.goneBody")}</p>
        <${Salvage} thread=${thread} />
        <p class="writes"><a class="button primary" href=${addressOf(null)}>${t("list.new")}</a></p>
      </div>
    </div>
  </main>`;
}

function Body({ thread }) {
  const { reports, reportId } = place.value;
  if (reportId) return html`<${Report} key=${reportId} thread=${thread} reportId=${reportId} />`;
  if (reports) return html`<${Reports} thread=${thread} />`;
  return html`<${Transcript} thread=${thread} /><${Composer} thread=${thread} />`;
}

function takeDropped(id, files) {
  const documents = files.filter((file) => !isImage(file));
  if (documents.length) attachEach(id, documents).then((count) => count && notify(t("documents.attached")));
  if (documents.length === files.length) return;
  new Tray(inChat(id, "message")).add(files.filter(isImage));
  goTo(id); // A report may be in the message box's place.
  focusSoon("#message-box");
}

export function Conversation({ id }) {
  const thread = useMemo(() => new Thread(id), [id]);
  useLayoutEffect(() => () => thread.close(), [thread]);
  useDrops({ label: "chat.drop", wants: (file) => isImage(file) || SURELY_A_DOCUMENT.test(file.name), take: (files) => takeDropped(id, files) });
  if (thread.link.value === "gone") return html`<${Gone} thread=${thread} />`;
  return html`
    <main class="chat">
      <${Heading} thread=${thread} />
      <${Connection} thread=${thread} />
      <${Body} thread=${thread} />
      <${Announcer} thread=${thread} />
    </main>
    <${MemoryPanel} thread=${thread} />
  `;
}
