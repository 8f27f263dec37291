// Importing files, chosen or dropped anywhere on the page.

import { t } from "../lib/language.js";
import { importFile } from "../state/library.js";
import { Upload } from "../vendor/icons.js";
import { html, useEffect, useState } from "../vendor/view.js";
import { Field, Icon } from "./controls.js";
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

export function DropTarget() {
  const [hovering, setHovering] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type, handle) =>
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        handle(event);
      }, { signal: listening.signal });
    on("dragover", () => setHovering(true));
    on("dragleave", ({ relatedTarget }) => setHovering(relatedTarget !== null));
    on("drop", ({ dataTransfer }) => {
      setHovering(false);
      importFiles([...dataTransfer.files]);
    });
    return () => listening.abort();
  }, []);
  return hovering && html`<div class="drop-target"><p><${Icon} shape=${Upload} />${t("import.drop")}</p></div>`;
}
