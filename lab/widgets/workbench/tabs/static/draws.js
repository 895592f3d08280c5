// Draws from one step, counted one by one. The kernel makes them; the page only plays them back.
import { button, element } from "../../../static/dom.js";

const PLAYING_MS = 2500;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function drawsRow([label, prob], widest) {
  const bar = element("i");
  const count = element("td");
  const seen = element("td");
  const target = element("b", { style: `left:${(100 * prob) / widest}%` });
  const node = element(
    "tr",
    {},
    element("th", { class: "sl-label", scope: "row", title: label }, label),
    element("td", {}, element("div", { class: "sl-tally" }, bar, target)),
    count,
    seen,
    element("td", {}, percent(prob)),
  );
  function update(times, total) {
    bar.style.width = `${Math.min((100 * times) / (total || 1) / widest, 100)}%`;
    count.textContent = times.toLocaleString("en");
    seen.textContent = total ? percent(times / total) : "–";
  }
  return { node, update };
}

export function panel(link, tab) {
  const draw = button(
    "Draw 1,000 times",
    "From this step's final distribution. The text does not change.",
    () => link.send({ action: "draw" }),
    { class: "sl-primary", "data-repeats": true },
  );
  const status = element("span", {
    class: "sl-drawn-so-far",
    title: "Total variation distance: half the sum of the differences between shares and probabilities",
  });
  const titles = ["Token", "", "Count", "Share", "│ Prob."].map((title) => element("th", {}, title));
  const body = element("tbody");
  const note = element("span", { class: "sl-hint" });

  let frame;
  link.onClose(() => cancelAnimationFrame(frame));
  tab.content.watch((draws) => {
    cancelAnimationFrame(frame);
    draw.disabled = !draws;
    note.textContent = draws?.note ?? "";
    if (!draws) {
      body.replaceChildren();
      status.replaceChildren();
      return;
    }
    const widest = Math.min(1.25 * Math.max(...draws.rows.map(([, prob]) => prob)), 1);
    const rows = draws.rows.map((row) => drawsRow(row, widest));
    body.replaceChildren(...rows.map(({ node }) => node));
    const started = performance.now();
    const still = !draws.latest.length || matchMedia("(prefers-reduced-motion)").matches;
    function play() {
      const done = still ? 1 : Math.min((performance.now() - started) / PLAYING_MS, 1);
      const counts = [...draws.counts];
      // Cubed, so that it starts slowly, while a single draw still moves a bar.
      const played = Math.ceil(done ** 3 * draws.latest.length);
      for (const row of draws.latest.slice(played)) counts[row]--;
      const total = counts.reduce((sum, count) => sum + count);
      rows.forEach((row, index) => row.update(counts[index], total));
      const gap = draws.rows.reduce((sum, [, prob], at) => sum + Math.abs(counts[at] / total - prob), 0) / 2;
      status.textContent = total ? `${total.toLocaleString("en")} draws, off by ${percent(gap)}` : "";
      if (done < 1) frame = requestAnimationFrame(play);
    }
    play();
  });
  const head = element("thead", {}, element("tr", {}, ...titles));
  const table = element("table", { class: "sl-table sl-draws" }, head, body);
  return element("div", { class: "sl-many" }, element("header", {}, draw, note, status), table);
}
