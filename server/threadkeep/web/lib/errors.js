// Turns an Error into what happened and what to do, in the page's language.

import { named, t } from "./language.js";

/**
 * Only a provider's error has a `detail.reason`. The other codes are broad, so their causes are known by the server's
 * words, and tests/web/test_errors.py checks that it still says each. Either names the string `cause.NAME`.
 */
const CAUSES = {
  no_tools: ["takes no tools"],
  modelSilent: ["answered with no text"],
  serverStopped: ["The server stopped before this reply"],
  database: ["The database cannot be used now"],
  readOnly: ["This key is read-only"],
  notLocal: ["With no keys, the server answers only as localhost"],
  closed: ["This conversation is closed"],
  perMinute: ["turns a minute"],
  queueFull: ["turns waiting"],
  newerVersion: ["Base the change on that"],
  lockedFull: ["Locked statements may take"],
  pinsFull: ["what is pinned may take half"],
  templateLong: ["even with its variables cut"],
  imageGone: ["is not an image of this conversation"],
  encoding: ["The file is not in", "not text in a known encoding", "There is no encoding", "in an unexpected encoding"],
  scanned: ["probably scanned"],
  encrypted: ["is encrypted"],
  noText: ["The document holds no text", "The file holds no text", "The file is empty"],
  damaged: ["file is damaged", "PDF is damaged", "PDF could not be read", "HTML is damaged"],
  notDocument: ["The document is", "is not a DOCX file"],
  isPdf: ["a PDF. Export"],
  isOffice: ["Word or Excel file", "an RTF file", "an Excel workbook", "a PowerPoint file", "an OpenDocument file"],
  isArchive: ["an archive, but not a zip", "The zip holds another zip"],
  isImage: ["an image. Export"],
  isRecording: ["a recording. Import"],
  isDatabase: ["a database. Export"],
  isWebPage: ["a web page or XML"],
  wrappedJson: ["JSON under a comment"],
  tooDeep: ["The JSON is nested too deeply"],
  noColumns: ["unclear which columns"],
  noSpeakers: ["no line starts with a speaker"],
  noConversation: ["holds no conversation", "hold no cue"],
  exportEdited: ["The export is damaged"],
  exportNewer: ["from a newer threadkeep"],
  importRunning: ["Another import of this conversation"],
  noDocuments: ["and the conversation has none"],
  criterionTwice: ["names one criterion twice"],
  shortPhrase: ["visible characters or more"],
};

/** Causes with a number. The limits of a body's fields are in the words of the library that checks them. */
const LIMITS = {
  tooLong: /should have at most (\d+) characters/,
  tooMany: /should have at most (\d+) items/,
  brokenJson: /JSON is broken or cut short at line (\d+)/,
  brokenTable: /table is broken at line (\d+)/,
};

const ADVICE_FOR_PROGRAMS = / [^.]*\(the form field `\w+`\)\./g;

/** Whether the same request may well succeed in a moment. */
export const isPassing = (error) => ["offline", "unavailable", "rate_limited"].includes(error?.code);

export const mayBeEncoding = ({ message = "" }) => [...CAUSES.encoding, ...CAUSES.noSpeakers].some((words) => message.includes(words));

function leadOf({ code, message = "", detail }) {
  if (code !== "bad_image") {
    for (const [name, pattern] of Object.entries(LIMITS)) {
      const [, limit] = pattern.exec(message) ?? [];
      if (limit) return t(`cause.${name}`, { count: Number(limit) });
    }
    const cause = Object.keys(CAUSES).find((name) => CAUSES[name].some((words) => message.includes(words)));
    if (cause) return t(`cause.${cause}`);
  }
  return named(`cause.${detail?.reason}`, named(`error.${code}`, t("error.internal")));
}

/** `detail` is the server's own English, for whoever runs it. `subject` names the file that an error is about. */
export const explain = (error) => ({ lead: leadOf(error), subject: error.subject, detail: error.message?.replace(ADVICE_FOR_PROGRAMS, "") });
