// Hooks for work that takes time and can fail.

import { useEffect, useState } from "../vendor/view.js";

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
  return { ...state, run };
}
