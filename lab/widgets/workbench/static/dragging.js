// Dragging a card to another place in its list. With pointer events, so that touch works too.
import { button } from "../../static/dom.js";

const CARD_GAP_PX = 5;

/** A grip that calls `move` with the number of places. The arrow keys move by one. */
export function grip(label, card, move) {
  const handle = button("⠿", "Drag to reorder, or press ↑ and ↓", null, {
    class: "sl-tool sl-grip",
    "aria-label": label,
  });
  handle.addEventListener("keydown", (event) => {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    move(by);
  });
  handle.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    const dragged = card();
    const cards = [...dragged.parentElement.children];
    const from = cards.indexOf(dragged);
    const boxes = cards.map((one) => one.getBoundingClientRect());
    const listening = new AbortController();
    let to = from;
    function follow({ clientY }) {
      to = Math.max(
        boxes.findLastIndex(({ top }) => top <= clientY),
        0,
      );
      cards.forEach((one, at) => {
        // The dragged card follows the pointer, and the cards that it has passed make room.
        const room = boxes[from].height + CARD_GAP_PX;
        let shift = 0;
        if (at === from) shift = clientY - down.clientY;
        else if (from < at && at <= to) shift = -room;
        else if (to <= at && at < from) shift = room;
        one.style.translate = `0 ${shift}px`;
      });
    }
    function drop({ type }) {
      listening.abort();
      dragged.classList.remove("sl-dragged");
      for (const one of cards) one.style.translate = "";
      if (type === "pointerup" && to !== from) move(to - from);
    }
    handle.setPointerCapture(down.pointerId);
    dragged.classList.add("sl-dragged");
    handle.addEventListener("pointermove", follow, listening);
    for (const end of ["pointerup", "pointercancel"]) handle.addEventListener(end, drop, listening);
  });
  return handle;
}
