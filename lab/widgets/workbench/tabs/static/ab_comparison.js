// The A/B comparison. The kernel sends the texts and the verdict as escaped HTML.
import { button, element, errorBox, show, showHtml } from "../../../static/dom.js";
import { keepDraft } from "../../../static/drafts.js";

function sideBox(link, name, index) {
  const chain = element("b", { class: "sl-label" });
  const status = element("small");
  const text = element("div", {
    class: "sl-text",
    onclick({ target }) {
      const { position } = target.dataset;
      if (position) link.send({ action: "side", index, position: Number(position) });
    },
  });
  const node = element("div", { class: "sl-side" }, element("header", {}, `${name}:`, chain), text, status);
  function update(side, position) {
    node.hidden = !side;
    if (!side) return;
    chain.textContent = side.chain;
    chain.title = side.chain;
    status.textContent = side.status;
    showHtml(text, side.text);
    text.querySelector(".sl-first-difference")?.classList.remove("sl-first-difference");
    text.children[position]?.classList.add("sl-first-difference");
  }
  return { node, update };
}

export function panel(link, tab) {
  const chainB = element("input", {
    class: "sl-code",
    "aria-label": "Chain B",
    title: "The second chain, as text",
    spellcheck: "false",
    onchange: () => link.send({ action: "chain_b", text: chainB.value }, chainB),
  });
  keepDraft(link, "chain_b", chainB, { commits: true });
  const copy = button("Copy A to B", "Then change a slider, and run both", () => {
    chainB.value = link.get("editor").text;
    chainB.dispatchEvent(new Event("change"));
  });
  const swap = button("Swap", "Put B on the cards, and A in this box", () => link.send({ action: "swap" }));
  const run = button(
    "Run both",
    "From the prompt, with the same seed. Both texts become branches.",
    () => link.send({ action: "run_both" }),
    { class: "sl-primary" },
  );
  const sides = ["A", "B"].map((name, index) => sideBox(link, name, index));
  const verdict = element("div");
  const caution = element("div", { class: "sl-warning sl-caution", role: "status" });
  tab.content.watch((content) => {
    if (content) show(chainB, content.chain_b);
    caution.textContent = content?.caution ?? "";
    verdict.classList.toggle("sl-out-of-date", Boolean(content?.caution));
    sides.forEach((side, index) => side.update(content?.sides[index], content?.position));
    showHtml(verdict, content?.verdict ?? "");
  });
  return element(
    "div",
    { class: "sl-ab-comparison" },
    element("header", {}, element("span", {}, "A is the chain on the cards. B is"), chainB, copy, swap, run),
    errorBox(link, "chain_b", "run_both"),
    caution,
    element("div", { class: "sl-sides" }, ...sides.map(({ node }) => node)),
    verdict,
  );
}
