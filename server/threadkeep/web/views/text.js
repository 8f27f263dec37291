// A message's text: a reply as Markdown, anything else exactly as it was written.

import { language, t } from "../lib/language.js";
import { MarkdownCanvas } from "../lib/markdown.js";
import { copyText } from "../state/notices.js";
import { html, useLayoutEffect, useRef, useState } from "../vendor/view.js";

const SHORTEST_REST_MS = 40;
// Resting this many times as long as a drawing took leaves most of the time to the keyboard.
const REST_PER_WORK = 8;

export function PlainText({ text, limit = 6000 }) {
  const [whole, setWhole] = useState(false);
  const clipped = !whole && text.length > limit;
  return html`
    <div class="verbatim" dir="auto">${clipped ? `${text.slice(0, limit).toWellFormed()}…` : text}</div>
    ${clipped && html`<button type="button" class="link" onClick=${() => setWhole(true)}>${t("action.showAll")}</button>`}
  `;
}

function copyCode({ target }) {
  if (target.matches(".code button")) copyText(target.closest(".code").querySelector("code").textContent);
}

export function Markdown({ text, final }) {
  const element = useRef();
  const canvas = useRef();
  const restUntil = useRef(0);
  useLayoutEffect(() => {
    canvas.current ??= new MarkdownCanvas(element.current);
    function draw() {
      const started = performance.now();
      canvas.current.draw(text, { final });
      if (final) return;
      element.current.getBoundingClientRect(); // Layout is part of the cost.
      const work = performance.now() - started;
      restUntil.current = started + Math.max(SHORTEST_REST_MS, work * (1 + REST_PER_WORK));
    }
    const rest = restUntil.current - performance.now();
    if (final || rest <= 0) return draw();
    const timer = setTimeout(draw, rest);
    return () => clearTimeout(timer);
  }, [text, final, language.value]);
  return html`<div class="prose" dir="auto" ref=${element} onClick=${copyCode} />`;
}
