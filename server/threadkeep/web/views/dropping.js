// Files dropped on the page: the view under them takes those that it wants, and the rest are imported.

import { t } from "../lib/language.js";
import { Upload } from "../vendor/icons.js";
import { html, useEffect, useLayoutEffect, useState } from "../vendor/view.js";
import { Icon } from "./controls.js";
import { importFiles } from "./importing.js";

const IMPORTER = { label: "import.drop", wants: () => false };

let taker = null;

/** While the view is there, `take` gets the dropped files that it `wants`. `label` is a string's key. */
export function useDrops(wanted) {
  useLayoutEffect(() => {
    taker = wanted;
    return () => taker === wanted && (taker = null);
  });
}

const takerAt = (element) => (element.closest?.(".sidebar") ? IMPORTER : (taker ?? IMPORTER));

export function DropTarget() {
  const [label, setLabel] = useState(null);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type, handle) =>
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        handle(event);
      }, { signal: listening.signal });
    on("dragover", ({ target }) => setLabel(takerAt(target).label));
    on("dragleave", ({ relatedTarget }) => relatedTarget || setLabel(null));
    on("drop", ({ target, dataTransfer }) => {
      setLabel(null);
      const { wants, take } = takerAt(target);
      const files = [...dataTransfer.files];
      const taken = files.filter(wants);
      if (taken.length) take(taken);
      importFiles(files.filter((file) => !taken.includes(file)));
    });
    return () => listening.abort();
  }, []);
  return label && html`<div class="drop-target"><p><${Icon} shape=${Upload} />${t(label)}</p></div>`;
}
