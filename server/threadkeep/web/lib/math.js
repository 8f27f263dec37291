// Sets formulas with KaTeX. It is loaded when a reply first has one, apart from the page's joined script, so it
// may import none of the page's other modules.

import { render } from "../vendor/katex.js";

// `trust` stays off, so a formula can neither link nor fetch. The limits keep one from filling the screen.
const OPTIONS = { strict: "ignore", maxSize: 20, maxExpand: 500 };

const sheet = Object.assign(document.createElement("link"), { rel: "stylesheet", href: new URL("../vendor/katex.css", import.meta.url) });
await new Promise((onload, onerror) => document.head.append(Object.assign(sheet, { onload, onerror })));

/** `element` holds a formula with its delimiters. One that KaTeX cannot read stays as it was written. */
export function typeset(element) {
  const written = element.textContent;
  const displayMode = /^(\$\$|\\\[)/.test(written);
  const delimiter = displayMode || written[0] === "\\" ? 2 : 1;
  try {
    render(written.slice(delimiter, -delimiter), element, { ...OPTIONS, displayMode });
  } catch {
    element.textContent = written;
    return;
  }
  // It can scroll sideways, which takes focus to do by keyboard.
  if (displayMode) element.firstElementChild.tabIndex = 0;
}
