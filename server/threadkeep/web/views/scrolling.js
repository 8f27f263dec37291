// Keeps a transcript at its end while it grows, and keeps the reader's place when older messages arrive.

import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/view.js";

const NEAR_END_PX = 60;
const SHORTEST_MESSAGE_PX = 70;
const FIRST_SCREEN_MS = 150;

/** The slots to draw: at first only those that can be on screen, unless `isAllNeeded`, and all a moment later. */
export function useFirstScreen(slots, isAllNeeded) {
  const [isPast, setPast] = useState(false);
  useEffect(() => {
    const timer = slots && setTimeout(setPast, FIRST_SCREEN_MS, true);
    return () => clearTimeout(timer);
  }, [Boolean(slots)]);
  return isPast || isAllNeeded ? slots : slots?.slice(-Math.ceil(innerHeight / SHORTEST_MESSAGE_PX));
}

/** While the signal `hasNewer` holds, the end of the transcript is not the end of the chat, and is not followed. */
export function useFollowing(firstSeq, hasNewer) {
  const scroller = useRef();
  const following = useRef(true);
  const lastTop = useRef(0);
  const [away, setAway] = useState(false);

  // Read before this render reaches the page, while the old messages still stand where they were.
  // It forces a layout, which the end of the transcript has no need of.
  const anchor = following.current ? null : scroller.current?.querySelector("article");
  const anchorTop = anchor?.offsetTop;
  useLayoutEffect(() => {
    if (anchor?.isConnected && !following.current) scroller.current.scrollTop += anchor.offsetTop - anchorTop;
  }, [firstSeq]);

  function follow(wanted) {
    following.current = wanted && !hasNewer.peek();
    setAway(!following.current);
    if (!following.current) return;
    scroller.current.scrollTop = scroller.current.scrollHeight;
    lastTop.current = scroller.current.scrollTop;
  }

  useLayoutEffect(() => {
    const resizes = new ResizeObserver(() => following.current && follow(true));
    resizes.observe(scroller.current);
    resizes.observe(scroller.current.firstElementChild);
    return () => resizes.disconnect();
  }, []);

  // Only a move upwards lets go. The end also recedes when a reply grows, and that must not.
  function onScroll({ target: { scrollTop, scrollHeight, clientHeight } }) {
    const fromEnd = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < lastTop.current && fromEnd > 1) follow(false);
    else if (fromEnd < NEAR_END_PX && !following.current) follow(true);
    lastTop.current = scroller.current.scrollTop;
  }

  return { scroller, onScroll, away, follow };
}
