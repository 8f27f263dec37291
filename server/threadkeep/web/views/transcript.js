// The scrolling list of messages, with a line where the summary ends.

import { useAction } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { notify, pressed, report } from "../state/notices.js";
import { arrive, place } from "../state/place.js";
import { ArrowDown, ArrowUp } from "../vendor/icons.js";
import { html, useEffect, useLayoutEffect, useRef } from "../vendor/view.js";
import { IconButton, Problem, Working } from "./controls.js";
import { Message, UndoOffer } from "./message.js";
import { ResumeCard } from "./resume-card.js";
import { useFirstScreen, useFollowing } from "./scrolling.js";
import { TemplateOffer } from "./templates.js";
import { StrayEdits, Unsent } from "./unsent.js";

/** Loads more messages when it scrolls near the view, or is pressed. */
function More({ label, onLoad, scroller }) {
  const button = useRef();
  const load = useAction(onLoad);
  useEffect(() => {
    if (load.busy || load.error) return;
    const options = { root: scroller.current, rootMargin: "300px" };
    const watcher = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && load.run(), options);
    watcher.observe(button.current);
    return () => watcher.disconnect();
  }, [load.busy, load.error]);
  return html`<div class="more">
    <button type="button" class="button" ref=${button} aria-busy=${load.busy} onClick=${load.run}>${label}</button>
    <${Problem} error=${load.error} />
  </div>`;
}

/** How the next prompt holds a message, which the thread in the margin shows. */
function standingOf(seq, throughSeq, { recent, omitted }) {
  // A summary of everything also covers messages that the prompt still holds word for word.
  if (seq <= throughSeq && !(seq >= recent?.[0]?.[0])) return "summarised";
  return omitted?.some(([first, last]) => first <= seq && seq <= last) ? "omitted" : "recent";
}

function rowsOf(thread, slots) {
  const { summary, nextPrompt } = thread.memory;
  const { epoch, hasNewer } = thread.scrollback;
  const step = thread.undo.latest(epoch.value);
  const rows = [];
  let previous = null;
  for (const slot of slots) {
    const { seq } = slot.peek();
    const standing = standingOf(seq, summary.value?.through_seq ?? 0, nextPrompt.value ?? {});
    if (previous && previous !== standing) rows.push(seam(previous));
    rows.push(html`<${Message} key=${seq} slot=${slot} standing=${standing} thread=${thread} />`);
    if (seq === step?.seq) rows.push(html`<${UndoOffer} key="undo-${seq}" thread=${thread} step=${step} standing=${standing} />`);
    previous = standing;
  }
  return hasNewer.value ? rows : [...rows, seam(previous)];
}

function seam(standing) {
  if (standing !== "summarised" && standing !== "omitted") return null;
  return html`<p key=${standing} class="seam ${standing}">
    <strong>${t(`seam.${standing}`)}</strong><span>${t(`seam.${standing}.about`)}</span>
  </p>`;
}

export function Transcript({ thread }) {
  const { scrollback } = thread;
  const slots = scrollback.slots.value;
  const hasNewer = scrollback.hasNewer.value;
  const unsent = thread.outbox.sends;
  const drawn = useFirstScreen(slots, scrollback.spotlight.value);
  const { scroller, onScroll, away, follow } = useFollowing(drawn?.[0]?.peek().seq, scrollback.hasNewer);

  useLayoutEffect(() => void (unsent.length && follow(true)), [unsent.at(-1)?.key]);
  useEffect(() => {
    const { seq } = place.peek();
    if (!seq || !slots) return;
    arrive();
    scrollback.reveal(seq).then((found) => found || notify(t("chat.messageGone", { seq })), report);
  }, [place.value, Boolean(slots)]);
  useLayoutEffect(() => {
    const message = scroller.current.querySelector(`[data-seq="${scrollback.spotlight.value?.seq}"]`);
    if (!message) return;
    follow(false);
    message.scrollIntoView({ block: message.offsetHeight < scroller.current.clientHeight ? "center" : "start" });
    message.focus({ preventScroll: true });
  }, [scrollback.spotlight.value]);
  // Coming back from a report must not land on the message that was last looked up.
  useLayoutEffect(() => () => (scrollback.spotlight.value = null), []);

  function toEnd() {
    scrollback.showNewest();
    follow(true);
  }

  return html`<div class="transcript">
    <section class="scroller" ref=${scroller} onScroll=${onScroll} tabindex="0" aria-label=${t("chat.messages")}>
      <div class="column">
        ${scrollback.hasOlder.value && drawn === slots && html`<${More} label=${t("chat.older")} onLoad=${() => scrollback.loadOlder()} scroller=${scroller} />`}
        ${slots ? rowsOf(thread, drawn) : html`<${Working} />`}
        ${hasNewer && html`<${More} label=${t("chat.newer")} onLoad=${() => scrollback.loadNewer()} scroller=${scroller} />`}
        ${slots?.length === 0 && !unsent.length && html`<p class="lede empty">${t("chat.empty")}</p>`}
        ${slots && html`<${StrayEdits} thread=${thread} />`}
        ${unsent.map((send) => html`<${Unsent} key=${send.key} send=${send} thread=${thread} />`)}
        ${slots && !hasNewer && !unsent.length && html`<${TemplateOffer} thread=${thread} />`}
        ${slots && !hasNewer && html`<${ResumeCard} memory=${thread.memory} />`}
      </div>
    </section>
    ${(away || hasNewer) && html`<div class="jumps">
      <${IconButton} icon=${ArrowUp} label=${t("chat.toStart")} onClick=${pressed(() => scrollback.revealFirst())} />
      <${IconButton} icon=${ArrowDown} label=${t("chat.toEnd")} onClick=${toEnd} />
    </div>`}
  </div>`;
}
