// Making an element like a fresh copy of it, in place, so that the focus, scrolling and what is open all stay.

/** What tells a node from its siblings. Those with no name of their own are paired in order, like with like. */
function nameOf(node) {
  const { part, side, before, after } = node.dataset ?? {};
  return node.id || part || (side ? `${side} ${before} ${after}` : `${node.nodeName} ${node.classList?.[0]}`);
}

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // Whether a part is open is the reader's choice, until the part changes its kind, as a thread does when resolved.
  const isOurs = (name) => name !== "open" || old.className !== fresh.className;
  const names = [...new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])].filter(isOurs);
  for (const name of names) {
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/** `update` brings each child that stays up to date. */
export function morphChildren(old, fresh, update = morph) {
  const unpaired = new Map();
  for (const child of [...old.childNodes].reverse()) {
    if (!unpaired.has(nameOf(child))) unpaired.set(nameOf(child), []);
    unpaired.get(nameOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((child) => {
    const same = unpaired.get(nameOf(child))?.pop();
    if (same?.nodeName !== child.nodeName) return child;
    update(same, child);
    return same;
  });
  const kept = new Set(wanted);
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  // Moving an element would reset its scrolling and take its focus, so the text between elements moves instead.
  for (const child of [...old.childNodes])
    if (child.nodeType !== Node.ELEMENT_NODE && old.children.length) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

/** Make a change to the page. If it removes the control with the focus, the next of its kind gets that. */
export function keepingFocus(fallback, change) {
  const focused = document.activeElement;
  const item = focused.closest("[data-item]");
  const others = item ? [...document.querySelectorAll(`[data-item="${item.dataset.item}"]`)] : [];
  const place = others.indexOf(item);
  change();
  if (document.activeElement !== document.body || focused === document.body) return;
  if (focused.isConnected) return focused.focus({ preventScroll: true });
  const next = [...others.slice(place), ...others.slice(0, place).reverse()].find((each) => each.isConnected);
  (next?.querySelector("[data-main], summary, button") ?? fallback).focus({ preventScroll: true });
}
