// Hooks for work that takes time and can fail.

import { useEffect, useState } from "../vendor/view.js";

const POLL_MS = 1000;

/** Loads a value whenever `inputs` change. The last value stays meanwhile, and a late answer is dropped. */
export function useLoaded(load, inputs) {
  const [result, setResult] = useState({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    let wanted = true;
    Promise.resolve(load()).then(
      (value) => wanted && setResult({ value }),
      (error) => wanted && setResult({ error }),
    );
    return () => (wanted = false);
  }, [...inputs, attempt]);
  return { ...result, reload: () => setAttempt((count) => count + 1) };
}

/** As `useLoaded`, and loads again for as long as `isRunning(value)`, or the server is away. */
export function usePolled(load, inputs, isRunning) {
  const loaded = useLoaded(load, inputs);
  const { value, error, reload } = loaded;
  useEffect(() => {
    const waiting = error ? ["offline", "unavailable"].includes(error.code) : value && isRunning(value);
    const timer = waiting && setTimeout(reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [value, error]);
  return loaded;
}

/** A list that comes in pages: `load(after)` gives one. `more` is an action, for as long as there are more. */
export function usePages(load, inputs) {
  const { value: first, error, reload } = useLoaded(() => load(), inputs);
  const [later, setLater] = useState({});
  const pages = !first ? [] : later.first === first ? later.pages : [first];
  const more = useAction(async () => setLater({ first, pages: [...pages, await load(pages.at(-1).next)] }));
  return { rows: first && pages.flatMap(({ data }) => data), more: pages.at(-1)?.has_more && more, error, reload };
}

/** Wraps what a button or a form does, and keeps whether it is running and how it failed. */
export function useAction(action) {
  const [state, setState] = useState({});
  async function run(event) {
    event?.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    try {
      await action(event);
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, run, reset: () => setState({}) };
}
