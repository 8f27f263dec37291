// Images in a message, and the previews of those that are about to be sent.

import { useLoaded } from "../lib/hooks.js";
import { t } from "../lib/language.js";
import { IMAGE_TYPES, blobOf, eraseImage, isLinked } from "../state/images.js";
import { dialog } from "../state/notices.js";
import { ImagePlus, Trash2, TriangleAlert, X } from "../vendor/icons.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/view.js";
import { FileButton, Icon, IconButton } from "./controls.js";
import { Dialog, ask } from "./dialog.js";

/** Whether an element has come into view yet. */
function useSeen(element) {
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    if (seen) return;
    const watcher = new IntersectionObserver((entries) => setSeen(entries.some((each) => each.isIntersecting)));
    watcher.observe(element.current);
    return () => watcher.disconnect();
  }, [seen]);
  return seen;
}

function Picture({ id, image, label }) {
  const frame = useRef();
  const seen = useSeen(frame);
  const [damaged, setDamaged] = useState(false);
  const { value: blob, error } = useLoaded(() => seen && blobOf(id, image), [seen, image]);
  const url = useMemo(() => blob && URL.createObjectURL(blob), [blob]);
  useLayoutEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  const failed = t("images.failed");
  return html`<span class="picture" ref=${frame}>
    ${error || damaged
      ? html`<span role="img" aria-label=${failed} title=${failed}><${Icon} shape=${TriangleAlert} /></span>`
      : url && html`<img src=${url} alt=${label} draggable=${false} onError=${() => setDamaged(true)} />`}
  </span>`;
}

function Viewer({ id, image, label }) {
  const erase = () =>
    ask({
      title: t("images.eraseTitle"),
      verb: t("message.erase"),
      danger: true,
      body: html`<p>${t("images.eraseBody")}</p><p class="hint">${t("images.eraseHint")}</p>`,
      onSubmit: () => eraseImage(id, image),
    });
  return html`<${Dialog} wide title=${label}>
    <div class="stack viewer">
      <${Picture} id=${id} image=${image} label=${label} />
      <div class="buttons writes">
        <button type="button" class="button" onClick=${erase}><${Icon} shape=${Trash2} />${t("images.erase")}</button>
      </div>
    </div>
  <//>`;
}

/** `id` is the conversation's. */
export function Images({ id, images = [] }) {
  if (!images.length) return null;
  function show(image, index) {
    if (isLinked(image)) return html`<li key=${image} class="linked hint">${t("images.linked")} <code>${image}</code></li>`;
    const shown = { id, image, label: t("images.numbered", { count: index + 1 }) };
    if (image instanceof File) return html`<li key=${image}><${Picture} ...${shown} /></li>`;
    const open = () => (dialog.value = html`<${Viewer} ...${shown} />`);
    return html`<li key=${image}><button type="button" aria-label=${shown.label} onClick=${open}><${Picture} ...${shown} /></button></li>`;
  }
  return html`<ul class="images">${images.map(show)}</ul>`;
}

export function Previews({ id, tray }) {
  if (tray.isEmpty) return null;
  function show(image, index) {
    const name = image.name ?? t("images.numbered", { count: index + 1 });
    function remove({ target }) {
      target.closest("form").querySelector(".box textarea, .editor textarea").focus();
      tray.remove(image);
    }
    return html`<li key=${image}>
      <${Picture} id=${id} image=${image} label=${name} />
      <${IconButton} icon=${X} label=${t("documents.remove", { name })} onClick=${remove} />
    </li>`;
  }
  return html`<ul class="previews">${tray.images.map(show)}</ul>`;
}

export function AddImage({ tray, disabled }) {
  const label = t("images.add");
  return html`<${FileButton} class="icon-button add-image" multiple accept=${IMAGE_TYPES.join()} onFiles=${tray.add}
    aria-label=${label} title=${label} disabled=${disabled}><${Icon} shape=${ImagePlus} /><//>`;
}
