// The line to the kernel. One event is under way at a time, so a dragged slider never builds a backlog.

const PATIENCE_MS = 10_000; // a reply can be lost when the connection drops

export function connect(model) {
  const cleanUps = [];
  const waiting = [];
  let underWay = null;
  let timer;

  function listen(name, callback) {
    model.on(name, callback);
    cleanUps.push(() => model.off(name, callback));
  }

  function sendNext() {
    clearTimeout(timer);
    const field = underWay?.field;
    if (field) field.awaitingKernel = waiting.some((other) => other.field === field);
    underWay = waiting.shift() ?? null;
    if (!underWay) return;
    model.send(underWay.event);
    timer = setTimeout(sendNext, PATIENCE_MS);
  }

  listen("msg:custom", (message) => {
    if (underWay && message.done === underWay.event.id) sendNext();
  });

  return {
    listen,
    get: (trait) => model.get(`_${trait}`),
    request: (action) => model.send({ action }),

    /** Call back now, and whenever the trait changes. */
    watch(trait, callback) {
      const update = () => callback(model.get(`_${trait}`));
      listen(`change:_${trait}`, update);
      update();
    },

    /** Queue an event. It replaces the last one waiting if that came from the same field. */
    send(event, field) {
      if (field && waiting.at(-1)?.field === field) waiting.pop();
      if (field) field.awaitingKernel = true;
      waiting.push({ event: { ...event, id: Math.random() }, field });
      if (!underWay) sendNext();
    },

    onClose: (cleanUp) => cleanUps.push(cleanUp),
    close: () => cleanUps.forEach((cleanUp) => cleanUp()),
  };
}
