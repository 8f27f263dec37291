// Importing files, and asking about one that cannot be read as it is.

import { t } from "../lib/language.js";
import { importFile } from "../state/library.js";
import { html } from "../vendor/view.js";
import { Field } from "./controls.js";
import { ask } from "./dialog.js";

/** Stops at the first file that fails, and offers the settings that an ambiguous one needs. */
export async function importFiles([file, ...rest]) {
  if (!file) return;
  try {
    await importFile(file);
  } catch (error) {
    return ask({
      title: t("import.failed", { name: file.name }),
      verb: t("action.retry"),
      error,
      onSubmit: (options) => importFile(file, options).then(() => void setTimeout(importFiles, 0, rest)),
      body: html`
        ${rest.length > 0 && html`<p>${t("import.waiting", { count: rest.length })}</p>`}
        <${Field} label=${t("import.assistant")} hint=${t("import.assistantHint")}><input name="assistant" /><//>
        <${Field} label=${t("import.encoding")} hint=${t("import.encodingHint")}><input name="encoding" /><//>
      `,
    });
  }
  await importFiles(rest);
}
