// Draws a reply's Markdown. Raw HTML stays text and an image becomes a link, so nothing is run or fetched.

import { DOMPurify, Marked } from "../vendor/markup.js";
import { DIALECT, escape } from "./dialect.js";
import { t } from "./language.js";

const ALLOWED = {
  ALLOWED_TAGS: "a blockquote br code del em h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["href", "title", "start", "align", "data-language", "data-math"],
  ALLOWED_URI_REGEXP: /^(?:https?|mailto):/i,
  ADD_URI_SAFE_ATTR: ["start", "align", "data-language"],
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

const marked = new Marked(...DIALECT, {
  breaks: true,
  // With no HTML tokens, tags are read as ordinary text and escaped.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image: ({ href, text }) => `<a href="${escape(href)}">${escape(t("markdown.image", { name: text || href }))}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    code: ({ text, lang }) => `<pre data-language="${escape(lang?.split(" ")[0] ?? "")}"><code>${escape(text)}</code></pre>`,
    heading({ tokens, depth }) {
      const level = Math.min(depth + 2, 6); // The page has the first two.
      return `<h${level}>${this.parser.parseInline(tokens)}</h${level}>`;
    },
  },
});

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function frameCode(pre) {
  const frame = element("div", { className: "code" });
  const caption = element("div", { className: "code-caption" });
  const copy = element("button", { type: "button", className: "link", textContent: t("action.copy") });
  caption.append(element("span", { textContent: pre.dataset.language }), copy);
  pre.replaceWith(frame);
  frame.append(caption, pre);
}

let math = null;

/** Once KaTeX is here this does not wait, so a streaming reply does not flicker. Without it, the source stays. */
async function setFormulas(formulas) {
  math ??= await import("./math.js").catch(() => null);
  if (math) formulas.forEach(math.typeset);
}

function toNodes(tokens) {
  const fragment = DOMPurify.sanitize(marked.parser(tokens), ALLOWED);
  for (const link of fragment.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  // These can scroll sideways, which takes focus to do by keyboard.
  for (const wide of fragment.querySelectorAll("pre, table")) wide.tabIndex = 0;
  fragment.querySelectorAll("pre").forEach(frameCode);
  const formulas = fragment.querySelectorAll("[data-math]");
  if (formulas.length) setFormulas(formulas);
  return [...fragment.childNodes];
}

/** Fills an element from a text that grows. Blocks that can no longer change are parsed and drawn once. */
export class MarkdownCanvas {
  #element;
  #settled = "";
  #unsettledNodes = [];

  constructor(element) {
    this.#element = element;
  }

  /** The final text is drawn afresh, since a link's definition can come after its use. */
  draw(source, { final }) {
    const text = source.replace(/\r\n?/g, "\n");
    if (final || !text.startsWith(this.#settled)) {
      this.#element.replaceChildren();
      this.#settled = "";
    }
    const rest = text.slice(this.#settled.length);
    for (const node of this.#unsettledNodes) node.remove();
    try {
      const tokens = marked.lexer(rest);
      // The last block is still being written, and may yet turn out to continue the one before it.
      const closed = final ? [] : tokens.splice(0, tokens.findLastIndex((token) => token.type !== "space") - 2);
      this.#settled += closed.map((token) => token.raw).join("");
      if (closed.length) this.#element.append(...toNodes(closed));
      this.#unsettledNodes = toNodes(tokens);
    } catch {
      // Thousands of nested quotes overflow the parser's stack.
      this.#unsettledNodes = [element("p", { className: "verbatim", textContent: rest })];
    }
    this.#element.append(...this.#unsettledNodes);
  }
}
