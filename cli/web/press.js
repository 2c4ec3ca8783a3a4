// A click is lost if its control is drawn anew between the press and the release.

let press = Promise.resolve();
let release = () => {};

/** It settles once no control is held down, and its click has been handled. */
export const released = () => press;

/** @param {Event} event */
function hold({ target }) {
  if (!(target instanceof Element) || !target.closest("button, summary, .pickable")) return;
  release();
  press = new Promise((resolve) => {
    release = () => setTimeout(resolve);
  });
}

addEventListener("pointerdown", hold);
addEventListener("keydown", (event) => event.key === " " && !event.repeat && hold(event));
for (const end of ["pointerup", "pointercancel", "contextmenu", "keyup", "blur"]) {
  addEventListener(end, () => release());
}
