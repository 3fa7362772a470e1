// The history follows its end, until the reader scrolls up by however little.

import { byId } from "./elements.js";

const scroller = byId("scroller");
let follows = true, lastTop = 0, isChanging = false;

export const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

export function isFollowing() {
  if (distanceToEnd() < 2 || scroller.scrollTop !== lastTop) follows = distanceToEnd() < (scroller.scrollTop > lastTop ? 80 : 2);
  lastTop = scroller.scrollTop;
  return follows;
}

export function scrollTo(top) {
  scroller.scrollTop = top;
  [follows, lastTop] = [distanceToEnd() < 2, scroller.scrollTop];
}

/** Keeps still what the reader is looking at, or follows the end if they are there. */
export function keepingScroll(change, mayFollow = true) {
  if (isChanging) return change();
  const wasFollowing = isFollowing() && mayFollow, top = scroller.scrollTop;
  const inView = [...byId("log").children].filter((one) => one.offsetTop + one.offsetHeight > top).slice(0, 5).map((one) => [one, one.offsetTop]);
  isChanging = true;
  try {
    change();
  } finally {
    isChanging = false;
  }
  const [anchor, before] = inView.find(([one]) => one.isConnected) ?? [];
  const wanted = wasFollowing ? scroller.scrollHeight : top + (anchor ? anchor.offsetTop - before : 0);
  if (wanted !== scroller.scrollTop) scrollTo(wanted); // Setting it would end a finger's fling.
  else follows = false;
}
