// Forgetting a phrase: first every place that holds it, and only then the button that erases.

import { Draft } from "../lib/drafts.js";
import { useAction } from "../lib/hooks.js";
import { keptInTab } from "../lib/kept.js";
import { t } from "../lib/language.js";
import { forget, ownScopes, trace } from "../state/erasing.js";
import { ME } from "../state/me.js";
import { dialog, notify } from "../state/notices.js";
import { withoutSpeaker } from "../state/profile.js";
import { html, useRef, useState } from "../vendor/view.js";
import { Field, Problem } from "./controls.js";
import { Dialog, useClose } from "./dialog.js";
import { Excerpt, titleOf } from "./rows.js";
import { speakerOf } from "./source.js";

const SHORTEST_PHRASE = 3;
const LONGEST_PHRASE = 2000;

const draft = new Draft("forget", keptInTab);

function Preview({ found: { text, messages, places, total }, user }) {
  const row = (place, what) => html`<li class="source">
    <p class="source-heading">
      <span class="title" dir="auto">${place.conversation_id ? titleOf(place) : t("part.profile")}</span>
      ${place.retired && html`<span class="tag">${t("source.retired")}</span>`}
      ${[place.seq && `#${place.seq}`, what].filter(Boolean).join(" · ")}
    </p>
    <${Excerpt} text=${place.kind === "profile" ? withoutSpeaker(place.excerpt) : place.excerpt} words=${[text]} />
  </li>`;
  const unlisted = total - messages.length - places.length;
  return html`
    <ul class="found scroller" tabindex="0" aria-label=${t("forget.found", { count: total })}>
      ${messages.map((hit) => row(hit, speakerOf(hit, user)))}
      ${places.map((place) => row(place, t(`place.${place.kind}`)))}
      ${unlisted > 0 && html`<li class="hint">${t("forget.unlisted", { count: unlisted })}</li>`}
    </ul>
    <p class="hint">${t("forget.warning")}</p>
  `;
}

function ForgetDialog({ id, user }) {
  const [found, setFound] = useState(null);
  const changes = useRef(0);
  const isOwn = !user || user === ME;
  const close = useClose();
  function finish() {
    draft.clear();
    close();
  }

  const look = useAction(async ({ target: { elements } }) => {
    const asked = changes.current;
    const scopes = id && elements.scope.value === "here" ? [{ conversation_id: id }] : isOwn ? await ownScopes() : [{ user }];
    const traced = await trace(elements.text.value.trim(), scopes);
    if (asked === changes.current) setFound(traced);
  });
  const erase = useAction(async () => {
    await forget(found, user ?? ME);
    finish();
    notify(t("forget.done"));
  });
  // What is erased must be what the preview showed.
  function dropPreview() {
    changes.current++;
    setFound(null);
    erase.reset();
  }

  const everywhere = isOwn ? t("forget.mine") : t("forget.theirs", { user });
  const choice = (value, label) => html`<label class="chip">
    <input type="radio" name="scope" value=${value} defaultChecked=${value === "here"} />${label}
  </label>`;
  return html`<${Dialog} wide title=${t("forget.title")}>
    <form class="stack" onSubmit=${look.run} onInput=${dropPreview}>
      <${Field} label=${t("forget.label")} hint=${t("forget.hint")}>
        <input ...${draft.field("text")} dir="auto" minlength=${SHORTEST_PHRASE} maxlength=${LONGEST_PHRASE} autocomplete="off" required autofocus />
      <//>
      ${id
        ? html`<div class="chips" role="radiogroup" aria-label=${t("forget.where")}>${choice("here", t("forget.here"))}${choice("all", everywhere)}</div>`
        : html`<p class="hint">${t("forget.where")} · ${everywhere}</p>`}
      <p role="status" hidden=${!found}>${found && t(found.total ? "forget.found" : "forget.nowhere", { count: found.total })}</p>
      ${found?.total > 0 && html`<${Preview} found=${found} user=${user} />`}
      <${Problem} error=${erase.error ?? look.error} />
      <div class="buttons">
        <button type="button" class="button" onClick=${finish}>${t("action.cancel")}</button>
        <button class="button primary" hidden=${found?.total > 0} aria-busy=${look.busy}>${t("forget.look")}</button>
        ${found?.total > 0 && html`<button type="button" class="button danger" aria-busy=${erase.busy} onClick=${erase.run}>${t("forget.erase")}</button>`}
      </div>
    </form>
  <//>`;
}

/** Takes a conversation, or `{user}` alone. */
export function askToForget({ id, user }) {
  dialog.value = html`<${ForgetDialog} id=${id} user=${user} />`;
}
