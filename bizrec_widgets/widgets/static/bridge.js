// A view's message channel to the kernel. It reports clicks by id, saves downloads and monitors the connection.
const CLICK_TOLERANCE_PIXELS = 6; // A mouseup this close to its mousedown is a click, even after a redraw.
const POLL_INTERVAL_MILLISECONDS = 400;

/** Return the click message and the bridge of the enabled control that contains `node`, or null. */
function findControl(node) {
  const element = node.closest?.(".bz [data-action], .bz .bz-button");
  const bridge = element?.closest(".bz-view")?.querySelector(":scope > .bz-bridge");
  if (!bridge || element.disabled || element.getAttribute("aria-disabled") === "true") return null;
  const buttonId = [...element.classList].find((name) => name.startsWith("bz-id-"));
  const message = buttonId
    ? { kind: "button", id: buttonId }
    : { kind: "click", action: element.dataset.action, key: element.dataset.key ?? "" };
  return { message, bridge, repeats: "repeats" in element.dataset };
}

/** One set of listeners serves all views of a page. They outlive any element that a redraw replaces. */
function addDocumentListeners() {
  const listen = (type, listener) => document.addEventListener(type, listener, true);
  let press = null;
  listen("mousedown", (event) => {
    const control = event.button === 0 ? findControl(event.target) : null;
    const isValidPress = control && (event.detail <= 1 || control.repeats);
    press = isValidPress ? { ...control, x: event.clientX, y: event.clientY } : null;
  });
  listen("mouseup", (event) => {
    if (!press) return;
    const isNear = Math.hypot(event.clientX - press.x, event.clientY - press.y) <= CLICK_TOLERANCE_PIXELS;
    const isSameControl = JSON.stringify(findControl(event.target)?.message) === JSON.stringify(press.message);
    if (isNear || isSameControl) press.bridge.send(press.message);
    press = null;
  });
  listen("click", (event) => {
    const control = findControl(event.target);
    if (!control) return;
    event.stopPropagation(); // Otherwise ipywidgets would report a button's click a second time.
    if (event.detail === 0) control.bridge.send(control.message); // From the keyboard.
  });
  listen("keydown", (event) => {
    const control = findControl(event.target);
    if (control && event.key === "Enter" && event.repeat && !control.repeats) event.preventDefault();
  });
}

function saveFile(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function initialize({ model }) {
  reconnectAfterLoadTimeout({ model });
  let lastDownloadId = 0;
  model.on("msg:custom", (message, buffers) => {
    if (message.kind !== "download" || message.number <= lastDownloadId) return;
    lastDownloadId = message.number;
    saveFile(message.name, buffers[0] ?? "");
    model.send({ kind: "downloaded", number: message.number });
  });
}

/** Poll for missed updates while jobs run, since some front ends drop messages from background threads. */
function pollWhileBusy(model, root) {
  let timer = null;
  const poll = () => {
    timer ??= setTimeout(() => model.send({ kind: "poll", seen: model.get("revision") }), POLL_INTERVAL_MILLISECONDS);
  };
  model.on("msg:custom", (message) => {
    if (message.kind !== "polled") return;
    timer = null;
    if (message.again) poll();
  });
  model.on("change:revision", poll);
  for (const type of ["mouseup", "keyup", "change"]) root.addEventListener(type, poll, true);
  poll();
  return () => clearTimeout(timer);
}

/** Mark the view as disconnected after two consecutive failed checks. A single failure may be a reconnection. */
function watchConnection(model, root) {
  let failureCount = 0;
  const timer = setInterval(() => {
    const kernel = model.widget_manager?.kernel;
    const isDisconnected = kernel && (kernel.connectionStatus !== "connected" || kernel.status === "dead");
    failureCount = isDisconnected ? failureCount + 1 : 0;
    root.classList.toggle("bz-disconnected", failureCount >= 2);
  }, 1000);
  return () => clearInterval(timer);
}

/** Handle the undo and redo shortcuts, and stop key events from reaching the notebook's own shortcut handlers. */
function interceptKeyEvents(model, root) {
  root.addEventListener("keydown", (event) => {
    const isCommand = event.ctrlKey || event.metaKey;
    if (!(isCommand && event.key === "s")) event.stopPropagation();
    const isTyping = event.target.matches("textarea, input:not([type=range], [type=checkbox])");
    if (isTyping || !isCommand || !["z", "y"].includes(event.key.toLowerCase())) return;
    event.preventDefault();
    const isRedo = event.shiftKey || event.key === "y";
    model.send({ kind: "click", action: isRedo ? "redo" : "undo", key: "" });
  });
}

/**
 * Keep the focus inside `root` until the user moves it out. Otherwise a click on an element that cannot be focused
 * would focus the notebook's cell, and removing, hiding or disabling the focused element would focus the body. In both
 * cases keys would bypass `interceptKeyEvents` and trigger the notebook's shortcuts. Returns a cleanup function.
 */
function retainFocus(root) {
  root.tabIndex = -1;
  let fallbackElements = []; // The widgets that contain the focused element, innermost first.
  const trackTarget = (event) => {
    const path = event.composedPath();
    fallbackElements = path.slice(0, path.indexOf(root) + 1).filter((node) => node.matches?.(".lm-Widget"));
  };
  const restoreFocus = () => {
    const { activeElement, body } = document;
    if (activeElement !== body && !activeElement?.disabled) return;
    // The innermost one that is still visible takes the focus, so that Tab continues from there.
    for (const element of fallbackElements) {
      if (!element.hasAttribute("tabindex")) element.tabIndex = -1;
      element.focus({ preventScroll: true });
      if (document.activeElement === element) return;
    }
  };
  const observer = new MutationObserver(() => {
    if (!fallbackElements.length) return;
    restoreFocus();
    // A hidden element loses the focus only at the end of the next frame, and with no event in some browsers.
    requestAnimationFrame(() => setTimeout(restoreFocus));
  });
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ["class", "disabled", "style"] });
  const eventTypes = ["focusin", "pointerdown"];
  for (const type of eventTypes) document.addEventListener(type, trackTarget, true);
  return () => {
    observer.disconnect();
    for (const type of eventTypes) document.removeEventListener(type, trackTarget, true);
  };
}

function render({ model, el }) {
  el.classList.add("bz-bridge");
  el.send = (message) => model.send(message);
  if (!globalThis.bizrecHasListeners) addDocumentListeners();
  globalThis.bizrecHasListeners = true;
  if (!model.get("framed")) return;

  let cleanups = [];
  const attach = () => {
    const root = el.closest(".bz");
    if (!root) return;
    clearInterval(attachTimer);
    interceptKeyEvents(model, root);
    cleanups = [pollWhileBusy(model, root), watchConnection(model, root), retainFocus(root)];
  };
  const attachTimer = setInterval(attach, 30); // A widget is rendered before it is attached to its parent.
  return () => {
    clearInterval(attachTimer);
    for (const cleanup of cleanups) cleanup();
  };
}

export default { initialize, render };
