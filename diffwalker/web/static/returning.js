// Writing the reader's place into the address and the history, and going back to it.
//
// The address has what a bookmark needs: the file (`at`), its line at the top of the view (`top`), and what is opened
// in it (`shown`). The history's entry adds the exact height, and what is opened in the other files.

import {
  NO_LINE,
  addressWith,
  doc,
  firstInView,
  isNear,
  lineSelector,
  query,
  scrollToStop,
  stops,
  top,
} from "./place.js";
import { choicesOf, isClosed, load, restoreChoices, sections, shownOf } from "./sections.js";
import { select } from "./selection.js";

const BELOW_HEADER_PX = 40;
const MOST_ROUNDS = 8;

let returnsUnderWay = 0; // Meanwhile the address is ahead of the page, and must not be overwritten.

export const isReturning = () => returnsUnderWay > 0;

export function rememberPlace(isFollowing = false) {
  if (isReturning()) return;
  const isAtStart = isFollowing || (scrollY === 0 && !document.getElementById("before"));
  const stop = isAtStart ? null : firstInView(stops());
  const isInside = stop && stop.getBoundingClientRect().top < top();
  const line = isInside ? firstInView(stop.querySelectorAll(".line")) : null;
  const at = doc.dataset.view ? (stop?.dataset.seq ?? null) : null;
  const address = addressWith({
    ...(at === query().get("at") ? {} : NO_LINE),
    at,
    top: line && `${line.dataset.side}-${line.dataset[line.dataset.side]}`,
    shown: stop && shownOf(stop),
  });
  const state = {
    offset: stop ? (line ?? stop).getBoundingClientRect().top - top() : undefined,
    scrollY: isAtStart ? 0 : scrollY,
    choices: Object.fromEntries(
      sections()
        .map((each) => [each.id, choicesOf(each)])
        .filter(([, made]) => made),
    ),
    opened: [...doc.querySelectorAll("details[id][open]")].map((each) => each.id),
  };
  const isSame =
    address === location.pathname + location.search && JSON.stringify(state) === JSON.stringify(history.state);
  if (!isSame) history.replaceState(state, "", address);
}

/** Go to what the address names, after `prepare` has brought the page up to it. */
export async function returnToPlace(prepare = () => {}) {
  returnsUnderWay++;
  try {
    await prepare();
    await goToAddress(query(), history.state ?? {});
  } finally {
    returnsUnderWay--;
  }
}

async function goToAddress(names, state) {
  for (const id of state.opened ?? []) document.getElementById(id)?.setAttribute("open", "");
  for (const section of sections()) restoreChoices(section, state.choices?.[section.id]);
  const stop =
    document.getElementById(doc.dataset.opensAt) ?? stops().find((each) => each.dataset.seq === names.get("at"));
  const [, topSide, topNumber] = names.get("top")?.match(/^(before|after)-(\d+)$/) ?? [];
  if (stop?.matches("section") && (topSide || names.has("shown"))) {
    const shown = new URLSearchParams(names.get("shown") ?? "");
    restoreChoices(stop, { shown: shown.toString(), closed: false });
    // The line may lie in a part that this layout, or a later version of the file, leaves out.
    await load(stop);
    if (topSide && !stop.querySelector(lineSelector(topSide, topNumber))) {
      shown.set("near", names.get("top"));
      restoreChoices(stop, { shown: shown.toString(), closed: false });
    }
  }
  if (stop?.matches("section:not(.closed)")) await load(stop);
  const [side, number] = names.has("old_line") ? ["before", names.get("old_line")] : ["after", names.get("line")];
  const cell = [...(stop?.querySelectorAll(`.n.${side}`) ?? [])].find((each) => each.textContent === number);
  if (cell) select(cell.parentElement);

  await settle(() => {
    const line = topSide && stop?.querySelector(lineSelector(topSide, topNumber));
    if (line) scrollToStop(line, state.offset ?? BELOW_HEADER_PX);
    else if (cell && state.offset === undefined) scrollToStop(cell, innerHeight / 3);
    else if (stop && (doc.dataset.view || state.offset !== undefined))
      scrollToStop(stop, topSide ? undefined : state.offset);
    else scrollTo(0, state.scrollY ?? 0);
  });
}

/** Scroll, and again after the diffs around have loaded: until then the page may be too short to get there. */
async function settle(scroll) {
  scroll();
  for (let round = 0; round < MOST_ROUNDS && (history.state?.scrollY || query().has("at")); round++) {
    const waiting = sections().filter(
      (each) => !isClosed(each) && isNear(each) && !each.querySelector("[data-loaded]"),
    );
    if (!waiting.length) return;
    await Promise.all(waiting.map((each) => load(each)));
    scroll();
  }
}
