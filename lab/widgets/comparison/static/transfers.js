// Files go through the browser, so they are on the user's machine wherever the kernel runs.
import { button, element } from "../../static/dom.js";

const PIECE_BYTES = 2 ** 19; // Jupyter drops the connection on a large message
const MOST_MEGABYTES = 50;
const EXPORTS = {
  report: ["The report", "report.html"],
  table: ["The table", "table.csv"],
  texts: ["Every text", "texts.csv"],
  chart: ["This chart", "chart.pdf"],
};

function asBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** A button that adds a file to the menu of prompts, and its hidden field. */
export function promptsChooser(link, notice) {
  const chooser = element("input", { type: "file", hidden: true, title: "A file of your own" });
  async function upload(file) {
    if (file.size > MOST_MEGABYTES * 1e6) throw new Error(`over ${MOST_MEGABYTES} MB, give its path as prompts=`);
    for (let start = 0, index = 0; !index || start < file.size; start += PIECE_BYTES, index++) {
      const data = await asBase64(file.slice(start, start + PIECE_BYTES));
      link.send({ action: "upload", name: file.name, index, data, last: start + PIECE_BYTES >= file.size });
    }
  }
  chooser.addEventListener("change", async () => {
    const [file] = chooser.files;
    if (file) await upload(file).catch(({ message }) => (notice.textContent = `Can't take ${file.name}: ${message}.`));
    chooser.value = "";
  });
  return [button("Choose a file", "A TXT, CSV, Excel, JSON or Parquet file of your own", () => chooser.click()), chooser];
}

export function exportControls(link) {
  const name = element("input", {
    "aria-label": "File name",
    title: "Its ending sets the format. A table: .csv, .parquet, .md or .tex. A chart: .pdf, .svg, .png or .html.",
    value: EXPORTS.report[1],
    spellcheck: "false",
  });
  const what = element(
    "select",
    { "aria-label": "What to export", title: "What to export", onchange: () => (name.value = EXPORTS[what.value][1]) },
    ...Object.entries(EXPORTS).map(([value, [title]]) => element("option", { value }, title)),
  );
  const notice = element("span", { class: "sl-hint", role: "status" });
  let expected = 0; // a file is sent to every view of the widget, and only the view that asked saves it
  function start() {
    expected++;
    notice.textContent = "Writing…";
    link.send({ action: "export", what: what.value, name: name.value });
  }
  link.listen("msg:custom", ({ download }, [data] = []) => {
    if (download === undefined || !expected) return;
    expected--;
    notice.textContent = data ? `Downloaded ${download}` : "";
    if (!data) return;
    const href = URL.createObjectURL(new Blob([data]));
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return element("span", { class: "sl-export" }, notice, what, name, button("Export", "Download the results on show", start));
}
