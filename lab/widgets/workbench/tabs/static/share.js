// Saving, opening and exporting a run.
// Files go through the browser, so they land on the user's machine wherever the kernel runs.
import { button, copyFrom, element, errorBox } from "../../../static/dom.js";

const PIECE_BYTES = 2 ** 20;
const MOST_BYTES = 2 * 2 ** 30; // as MAX_BYTES in saved/writing.py

export function panel(link, tab) {
  const notice = element("span", { class: "sl-hint", role: "status" });
  let expected = 0; // a file is sent to every view of the widget, and only the view that asked saves it
  function download(kind) {
    expected++;
    notice.textContent = "Writing…";
    link.send({ action: "download", kind });
  }
  link.listen("msg:custom", (message, buffers) => {
    if (!message.download || !expected) return;
    expected--;
    notice.textContent = "";
    if (!buffers?.length) return;
    const href = URL.createObjectURL(new Blob([buffers[0]]));
    element("a", { href, download: message.download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    notice.textContent = `Downloaded ${message.download}`;
  });

  const chooser = element("input", { type: "file", accept: ".json", hidden: true, title: "A saved run" });
  chooser.addEventListener("change", async () => {
    const [file] = chooser.files;
    notice.textContent = file.size > MOST_BYTES ? `${file.name} is over the limit of 2 GiB.` : "";
    if (notice.textContent) return;
    const reader = new TextDecoder();
    for (let start = 0, index = 0; !index || start < file.size; start += PIECE_BYTES, index++) {
      const last = start + PIECE_BYTES >= file.size;
      const text = reader.decode(await file.slice(start, start + PIECE_BYTES).arrayBuffer(), {
        stream: !last,
      });
      link.send({ action: "upload", name: file.name, index, text, last });
    }
    chooser.value = "";
  });

  const code = element("textarea", {
    class: "sl-code",
    readonly: true,
    "aria-label": "As Python",
    title: "Paste it into a cell to get this workbench again",
  });
  tab.content.watch((python) => (code.value = python ?? ""));
  async function copy() {
    notice.textContent = await copyFrom(code);
  }
  const header = element(
    "header",
    {},
    button("Save the run", "As JSON, with its branches", () => download("run")),
    button("Open a run", "It replaces the text and its branches. Undo brings them back.", () => chooser.click()),
    button("Export a page", "One HTML file to click through, with no kernel or network", () =>
      download("page"),
    ),
    button("Copy as Python", "The code below", copy),
    notice,
    chooser,
  );
  return element("div", { class: "sl-share" }, header, errorBox(link, "share"), code);
}
