// Hooks for work that takes time and can fail.

import { signal, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/view.js";
import { isPassing } from "./errors.js";

const POLL_MS = 1000;
const RETRY_MS = 3000;

/** How an action failed after its view had gone, so that it could not be shown there. */
export const unseenError = signal(null);

/** Calls `retry` a little after each error that will pass. */
export function useRetry(error, retry) {
  useEffect(() => {
    const timer = isPassing(error) && setTimeout(retry, RETRY_MS);
    return () => clearTimeout(timer);
  }, [error]);
}

/**
 * Loads a value whenever `inputs` change, and again while the server is away. The last value stays meanwhile, and
 * outlasts a lost connection if it is for the same inputs. A late answer is dropped.
 */
export function useLoaded(load, inputs) {
  const [{ value, error }, setResult] = useState({});
  const [attempt, setAttempt] = useState(0);
  const held = useMemo(() => ({}), inputs);
  const reload = () => setAttempt((count) => count + 1);
  useRetry(error, reload);
  useEffect(() => {
    let wanted = true;
    Promise.resolve(load()).then(
      (value) => wanted && setResult({ value: (held.value = value) }),
      (error) => wanted && setResult({ error, value: (held.value = isPassing(error) ? held.value : undefined) }),
    );
    return () => void (wanted = false);
  }, [held, attempt]);
  return { value, error, reload };
}

/** As `useLoaded`, and loads again for as long as `isRunning(value)`. */
export function usePolled(load, inputs, isRunning) {
  const loaded = useLoaded(load, inputs);
  const { value, reload } = loaded;
  useEffect(() => {
    const timer = value && isRunning(value) && setTimeout(reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return loaded;
}

/** A list that comes in pages: `load(after)` gives one. `more` is an action, for as long as there are more. */
export function usePages(load, inputs, subject) {
  // A reload keeps its length, until it is a list of another `subject`.
  const shown = useMemo(() => ({ current: 1 }), [subject]);
  async function loadShown() {
    const pages = [await load()];
    while (pages.length < shown.current && pages.at(-1).has_more) pages.push(await load(pages.at(-1).next));
    return pages;
  }
  const { value: loaded, error, reload } = useLoaded(loadShown, inputs);
  const [later, setLater] = useState({});
  const pages = !loaded ? [] : later.loaded === loaded ? later.pages : loaded;
  const more = useAction(async () => {
    setLater({ loaded, pages: [...pages, await load(pages.at(-1).next)] });
    shown.current = pages.length + 1;
  });
  return { rows: loaded && pages.flatMap(({ data }) => data), more: pages.at(-1)?.has_more && more, error, reload };
}

/** Wraps what a button or a form does, and keeps whether it is running and how it failed. */
export function useAction(action) {
  const [state, setState] = useState({});
  // `state` is a render behind, and two presses can come within one.
  const isRunning = useRef(false);
  const isShown = useRef(true);
  useLayoutEffect(() => () => void (isShown.current = false), []);
  async function run(event) {
    event?.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    try {
      await action(event);
      setState({});
    } catch (error) {
      if (isShown.current) setState({ error });
      else unseenError.value = error;
    } finally {
      isRunning.current = false;
    }
  }
  return { ...state, run, reset: () => setState({}) };
}
