// The buttons beside a token that force, pin, ban, lower and boost it.
import { button, element } from "../../static/dom.js";

export function forceButton(link, token, label, face) {
  return button(face, `Force ${label} (id ${token}) here`, () => link.send({ action: "force", token }), {
    class: "sl-force",
    "aria-label": `Force ${label}`,
  });
}

export function tokenButtons(link, token, label) {
  function tool(symbol, verb, rest, event, repeats = false) {
    const name = `${verb} ${label}`;
    const attributes = { "aria-label": name, "data-repeats": repeats };
    return button(symbol, name + rest, () => link.send({ ...event, token }), attributes);
  }
  return element(
    "span",
    { class: "sl-bias" },
    tool("⚑", "Pin", " to the table, or unpin it", { action: "pin" }),
    tool("⊘", "Ban", ", or lift its ban", { action: "bias", change: "ban" }),
    tool("−", "Lower", " by 2", { action: "bias", change: "down" }, true),
    tool("+", "Boost", " by 2", { action: "bias", change: "up" }, true),
  );
}
