// A widget's connection to the kernel: its traits come in, and the user's events go out.
// Each event waits until the last is acknowledged, so a dragged slider never builds a backlog.

const REPLY_TIMEOUT_MS = 10_000; // a reply can be lost when the connection drops
const SILENCE_MS = 3_000;

/**
 * Follow a kernel that the host lets us see, as JupyterLab and Voilà do. `report` gets "gone" once the
 * widget's kernel is no more, and otherwise "unreachable" or "connected". It returns its own clean-up.
 */
function followKernel(kernel, report) {
  if (!kernel) return () => {};
  let gone = false;
  function update() {
    gone ||= kernel.isDisposed || ["restarting", "autorestarting", "dead"].includes(kernel.status);
    if (gone) report("gone");
    else report(kernel.connectionStatus === "connected" ? "connected" : "unreachable");
  }
  const signals = [kernel.statusChanged, kernel.connectionStatusChanged, kernel.disposed];
  for (const signal of signals) signal.connect(update);
  return () => signals.forEach((signal) => signal.disconnect(update));
}

export function connect(model) {
  const cleanUps = [];
  const waiting = [];
  let underWay = null;
  let timer;
  let closed = false;

  const connectionWatchers = [];
  let kernelState = "connected";
  let isSilent = false;
  let silence;
  const connection = () => (kernelState === "connected" && isSilent ? "silent" : kernelState);

  function updateConnection(change) {
    const before = connection();
    change();
    if (connection() !== before) for (const callback of connectionWatchers) callback(connection());
  }
  cleanUps.push(followKernel(model.widget_manager?.kernel, (state) => updateConnection(() => (kernelState = state))));

  function transmit(event) {
    if (kernelState !== "gone") model.send(event);
  }

  function listen(name, callback) {
    model.on(name, callback);
    cleanUps.push(() => model.off(name, callback));
  }

  function enqueue(event, field) {
    waiting.push({ event: { ...event, id: Math.random() }, field });
  }

  function sendNext() {
    clearTimeout(timer);
    const field = underWay?.field;
    if (field) field.awaitingKernel = waiting.some((other) => other.field === field);
    // Some kernels do their next unit of work, or report on it, only when asked. The user's events go first.
    if (!waiting.length && !closed && model.get("_awaiting_page")) enqueue({ action: "advance" });
    underWay = waiting.shift() ?? null;
    if (!underWay) return;
    transmit(underWay.event);
    silence ??= setTimeout(() => updateConnection(() => (isSilent = true)), SILENCE_MS);
    timer = setTimeout(sendNext, REPLY_TIMEOUT_MS);
  }

  function sendIfIdle() {
    if (!underWay) sendNext();
  }

  listen("msg:custom", (message) => {
    clearTimeout(silence);
    silence = undefined;
    updateConnection(() => (isSilent = false));
    if (underWay && message.done === underWay.event.id) sendNext();
  });
  listen("change:_awaiting_page", sendIfIdle);
  sendIfIdle();

  return {
    listen,
    get: (trait) => model.get(`_${trait}`),

    /** Send an action at once, outside the queue. */
    request: (action) => transmit({ action }),

    /** Call back now, and whenever the trait changes. */
    watch(trait, callback) {
      const update = () => callback(model.get(`_${trait}`));
      listen(`change:_${trait}`, update);
      update();
    },

    /** Call back now, and at each change, with "connected", "silent", "unreachable" or "gone". */
    watchConnection(callback) {
      connectionWatchers.push(callback);
      callback(connection());
    },

    /** Queue an event. It replaces the last one waiting if that came from the same field. */
    send(event, field) {
      if (field && waiting.at(-1)?.field === field) waiting.pop();
      if (field) field.awaitingKernel = true;
      enqueue(event, field);
      sendIfIdle();
    },

    onClose: (cleanUp) => cleanUps.push(cleanUp),

    close() {
      closed = true;
      for (const cleanUp of cleanUps) cleanUp();
    },
  };
}

/** One trait as a source. A source has a value, which `get` returns and `watch` follows. */
export function traitSource(link, trait) {
  return { get: () => link.get(trait), watch: (callback) => link.watch(trait, callback) };
}
