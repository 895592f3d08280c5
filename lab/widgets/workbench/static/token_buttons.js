// The buttons beside a token that pin, ban, lower and boost it.
import { button, element } from "../../static/dom.js";

export function tokenButtons(link, token, label) {
  function tool(symbol, verb, rest, event) {
    const name = `${verb} ${label}`;
    return button(symbol, name + rest, () => link.send({ ...event, token }), { "aria-label": name });
  }
  return element(
    "span",
    { class: "sl-bias" },
    tool("⚑", "Pin", " to the table, or unpin it", { action: "pin" }),
    tool("⊘", "Ban", ", or lift its ban", { action: "bias", change: "ban" }),
    tool("−", "Lower", " by 2", { action: "bias", change: "down" }),
    tool("+", "Boost", " by 2", { action: "bias", change: "up" }),
  );
}
