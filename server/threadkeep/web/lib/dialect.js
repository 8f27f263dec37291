// Where replies' Markdown differs from the standard's: arithmetic, ranges, Chinese, <br> and mathematics.

import { Tokenizer, cjkFriendly } from "../vendor/markup.js";

export const escape = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

// Each is tried on the character before a run of stars, the run, and the character after it.
const OPERATORS = [/^[\p{L}\p{N})\]%]\*[\d(]/u, /^[a-z\d)\]]\*[a-z]/i, /^[a-z\d)\]]\*\*[\d(]/i];
const DUNDER = /^__[a-z]+(?:_[a-z]+)*__/;
const CJK_PUNCTUATION = /[\u3000-\u303f\uff00-\uff0f\uff1a-\uff20“”]/;

const text = (raw) => ({ type: "text", raw, text: raw });

/** A tokenizer that answers `false` leaves the matter to the standard's; `undefined` finds nothing. */
const plainSigns = {
  tokenizer: {
    emStrong(source, _, before = "") {
      if (DUNDER.test(source)) return text(DUNDER.exec(source)[0]);
      return source[0] === "*" && OPERATORS.some((form) => form.test(before + source.slice(0, 3))) && text(/^\*+/.exec(source)[0]);
    },
    // One tilde is a range, or "about".
    del: (source) => (source.startsWith("~~") ? false : undefined),
    // Chinese puts no space after an address.
    url(source) {
      const link = Tokenizer.prototype.url.call(this, source);
      const end = link?.raw.search(CJK_PUNCTUATION) ?? -1;
      return end < 0 ? link : Tokenizer.prototype.url.call(this, source.slice(0, end));
    },
  },
  extensions: [
    {
      // A table's cell has no other way to break a line.
      name: "lineBreak",
      level: "inline",
      tokenizer(source) {
        const [raw] = /^<br ?\/?>/i.exec(source) ?? [];
        return raw && { type: "br", raw };
      },
    },
  ],
};

const FORMULA = /\$\$([^`$]{1,4000}?)\$\$(?!\$)|\\\[([^`]{1,4000}?)\\\]|\\\(([^`]{1,1000}?)\\\)|\$((?:\\.|[^\\`$\n]){1,1000})\$(?![a-z\d$])/i;
const FORMULA_HERE = new RegExp(FORMULA, "iy");
const EVERY_FORMULA = new RegExp(FORMULA, "gi");
const ON_ITS_OWN_LINES = /^ {0,3}(\$\$[^`$]{1,4000}?\$\$|\\\[(?:(?!\\\])[^`]){1,4000}\\\])[ \t]*(?:\n|$)/;
const OPENS_A_LINE = /\n {0,3}(?:\$\$|\\\[)/;
const SIGN = /[\\^_=+<>]/;
const PROSE = /^[\d.,]+[kKM]?[ /]+\p{L}{2}|[\p{sc=Han}，。、]|\*\*|^[-–~/,]+$/u;

/** Dollars are more often prices, and `\[1\]` is a bracket that was escaped. */
function isFormula([, double, square, round, single]) {
  if (round) return true;
  if (square) return SIGN.test(square) || /^\s/.test(square);
  const tex = double ?? single;
  if (PROSE.test(tex) && !/\\[a-z]/i.test(tex)) return false;
  if (tex === tex.trim()) return true;
  return double ? SIGN.test(tex) || !/\p{L}{2}/u.test(tex) : /^\s.*\s$/.test(tex) && SIGN.test(tex);
}

function formulaAt(source) {
  FORMULA_HERE.lastIndex = 0;
  const match = FORMULA_HERE.exec(source);
  return match && isFormula(match) ? match[0] : undefined;
}

// It stands as it was written until lib/math.js has set it.
const formula = (written) => `<span data-math>${escape(written)}</span>`;

const mathematics = {
  hooks: { emStrongMask: (source) => source.replace(EVERY_FORMULA, (...match) => (isFormula(match) ? `[${"a".repeat(match[0].length - 2)}]` : match[0])) },
  tokenizer: {
    // A formula's "=" on a line of its own does not underline a heading.
    lheading(source) {
      const heading = Tokenizer.prototype.lheading.call(this, source);
      return heading && !OPENS_A_LINE.test(heading.raw) ? heading : undefined;
    },
  },
  extensions: [
    {
      name: "formulaBlock",
      level: "block",
      start: (source) => OPENS_A_LINE.exec(source.split("\n\n", 1)[0])?.index,
      tokenizer(source) {
        const [raw, written] = ON_ITS_OWN_LINES.exec(source) ?? [];
        return raw && formulaAt(written) && { type: "formulaBlock", raw, written };
      },
      renderer: ({ written }) => `<p>${formula(written)}</p>`,
    },
    {
      name: "formula",
      level: "inline",
      start: (source) => source.indexOf("$"),
      tokenizer(source, earlier) {
        // As in "US$5", or the second of "$$".
        const isAttached = source[0] === "$" && /[a-z\d$]/i.test(earlier.at(-1)?.raw.at(-1) ?? "");
        const raw = !isAttached && formulaAt(source);
        return raw ? { type: "formula", raw } : undefined;
      },
      renderer: ({ raw }) => formula(raw),
    },
  ],
};

export const DIALECT = [cjkFriendly(), plainSigns, mathematics];
