// A slider that reports user entries as messages. It displays the kernel's value unrounded, even between two steps.
const createElement = (name, properties) => Object.assign(document.createElement(name), properties);
const createDragId = () => Math.random().toString(36).slice(2);
const STEPS_BY_KEY = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 10, PageDown: -10 };

function render({ model, el }) {
  const [minimum, maximum, step] = model.get("scale");
  const decimalCount = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  const description = model.get("description");
  const label = createElement("label", { className: "widget-label", textContent: description, title: description });
  const track = createElement("input", { type: "range", step: "any", min: minimum, max: maximum, ariaLabel: description });
  const readout = createElement("input", { className: "bz-readout", inputMode: "decimal", ariaLabel: `${description}, as a number` });
  el.classList.add("jupyter-widgets", "widget-inline-hbox", "bz-slider");
  el.append(label, track, readout);

  let displayedValue = model.get("value");
  let dragId = null; // Identifies the current pointer drag or key repeat.
  let pendingAckCount = 0;
  let queuedValue = null; // The latest value, queued until the kernel acknowledges the previous one.
  let isTyping = false;

  const displayValue = (value) => {
    displayedValue = value;
    track.value = value;
    track.style.setProperty("--filled", `${(100 * (track.value - track.min)) / (track.max - track.min)}%`);
    const isOnStep = Number(value.toFixed(decimalCount)) === value;
    const text = isOnStep ? value.toFixed(decimalCount) : `${Number(value.toPrecision(value < 100 ? 3 : 6))}`;
    track.ariaValueText = text;
    if (!isTyping) readout.value = text;
  };
  const showKernelValue = () => {
    if (dragId || pendingAckCount) return;
    const value = model.get("value");
    track.min = Math.min(minimum, value);
    track.max = Math.max(maximum, value);
    displayValue(value);
  };
  const sendEntry = (entry) => {
    pendingAckCount += 1;
    queuedValue = null;
    model.send({ entry, drag: dragId });
  };
  const moveTo = (position) => {
    const clampedValue = Math.min(Math.max(position, track.min), track.max);
    const value = Number((Math.round(clampedValue / step) * step).toFixed(decimalCount));
    const hasMoved = value !== displayedValue;
    isTyping = false;
    displayValue(value);
    if (!hasMoved) return;
    if (pendingAckCount && dragId) queuedValue = value;
    else sendEntry(value);
  };
  const endDrag = () => {
    if (queuedValue !== null) sendEntry(queuedValue);
    dragId = null;
    showKernelValue();
  };

  track.addEventListener("pointerdown", () => (dragId = createDragId()));
  track.addEventListener("input", () => moveTo(track.valueAsNumber));
  track.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS_BY_KEY)) return;
    event.preventDefault();
    dragId ??= createDragId();
    moveTo(displayedValue + STEPS_BY_KEY[event.key] * step);
  });
  for (const type of ["pointerup", "pointercancel", "keyup", "blur"]) track.addEventListener(type, endDrag);
  readout.addEventListener("focus", () => readout.select());
  readout.addEventListener("input", () => (isTyping = true));
  readout.addEventListener("change", () => sendEntry(readout.value));

  const discardEntry = () => {
    isTyping = false;
    showKernelValue();
  };
  model.on("msg:custom", ({ refused, discard }) => {
    if (discard) return discardEntry();
    pendingAckCount = Math.max(pendingAckCount - 1, 0);
    isTyping &&= refused; // Preserve rejected text so that the user can correct it.
    if (queuedValue !== null) sendEntry(queuedValue);
    showKernelValue();
  });
  model.on("change:value", discardEntry);
  showKernelValue();
}

export default { initialize: reconnectAfterLoadTimeout, render };
