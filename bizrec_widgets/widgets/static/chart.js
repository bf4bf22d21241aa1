// Mounts a Vega-Lite spec once, then only replaces its rows. The kernel sends the Vega bundle once per page.
const VEGA_RETRY_SECONDS = 4;
const WIDTH_STEP = 20; // In pixels. Limits how often the kernel computes a layout during a resize.
const MIN_LAYOUT_WIDTH = 300;
const STEPS_BY_KEY = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

const vegaLoader = (globalThis.bizrecVega ??= {});
vegaLoader.loaded ??= new Promise((resolve) => (vegaLoader.resolve = resolve));

/** Listen for Vega, which the kernel may send before any chart is on the page. */
function initialize({ model }) {
  reconnectAfterLoadTimeout({ model });
  model.on("msg:custom", (_, [bundle]) => {
    vegaLoader.module ??= import(URL.createObjectURL(new Blob([bundle], { type: "text/javascript" })));
    vegaLoader.resolve(vegaLoader.module);
  });
}

/** Resolve to the Vega module. One chart requests it; another retries if no response arrives in time. */
function loadVega(model) {
  const requestBundle = () => {
    if (vegaLoader.module) return;
    if (Date.now() - (vegaLoader.requestedAt ?? 0) > VEGA_RETRY_SECONDS * 1000) {
      vegaLoader.requestedAt = Date.now();
      model.send("vega");
    }
    setTimeout(requestBundle, 1000);
  };
  requestBundle();
  return vegaLoader.loaded;
}

const isDark = () => document.body.dataset.jpThemeLight === "false";

/** Return a Vega configuration with the page's colours and font. */
function buildThemeConfig() {
  const style = getComputedStyle(document.body);
  const getCssVariable = (name, fallback) => style.getPropertyValue(name).trim() || fallback;
  const textColor = getCssVariable("--jp-ui-font-color1", "#222");
  const secondaryColor = getCssVariable("--jp-ui-font-color2", "#666");
  const gridColor = isDark() ? "#3a3a3a" : "#e6e8eb";
  const text = { labelColor: secondaryColor, titleColor: textColor, labelFontSize: 11, titleFontSize: 12, titleFontWeight: 500 };
  return {
    background: getCssVariable("--jp-layout-color0", "white"),
    font: getCssVariable("--jp-ui-font-family", "sans-serif"),
    axis: { ...text, gridColor, domainColor: gridColor, tickColor: gridColor },
    legend: { ...text, labelColor: textColor, labelFontSize: 12 },
    header: { labelColor: textColor, titleColor: textColor },
    title: { color: textColor, subtitleColor: secondaryColor },
    text: { color: textColor },
    view: { stroke: null },
  };
}

/**
 * Give the marks that have a key a roving tabindex: the arrow keys move the focus, and Enter or Space clicks.
 * Returns hooks to call before and after each paint, which may replace the marks.
 */
function enableKeyboardNavigation(container, sendClick) {
  let currentKey = null;
  let hadFocus = false;
  const getMarkKey = (mark) => mark?.__data__?.datum?.key;
  const findMarks = () => {
    const labelled = [...container.querySelectorAll(".role-mark > [aria-label]")].filter((mark) => getMarkKey(mark) != null);
    return [...new Map(labelled.map((mark) => [getMarkKey(mark), mark])).values()];
  };
  const moveTabStop = (mark, shouldFocus) => {
    const previousStop = container.querySelector(".role-mark > [tabindex]");
    mark.setAttribute("tabindex", 0);
    if (shouldFocus) mark.focus({ preventScroll: true });
    if (previousStop !== mark) previousStop?.removeAttribute("tabindex");
    currentKey = getMarkKey(mark);
  };
  container.addEventListener("keydown", (event) => {
    const key = getMarkKey(event.target);
    if (key == null) return;
    if (event.key in STEPS_BY_KEY) {
      const allMarks = findMarks();
      moveTabStop(allMarks.at((allMarks.indexOf(event.target) + STEPS_BY_KEY[event.key]) % allMarks.length), true);
    } else if (event.key === "Enter" || event.key === " ") {
      sendClick(key);
    } else {
      return;
    }
    event.preventDefault();
  });
  return {
    beforePaint: () => (hadFocus ||= container.contains(document.activeElement)),
    afterPaint: () => {
      const allMarks = findMarks();
      if (allMarks.length) moveTabStop(allMarks.find((mark) => getMarkKey(mark) === currentKey) ?? allMarks[0], hadFocus);
      hadFocus = false;
    },
  };
}

function addSaveButtons(el, getView) {
  for (const format of ["png", "svg"]) {
    const button = el.appendChild(document.createElement("button"));
    button.textContent = format.toUpperCase();
    button.title = `Save this chart as ${format.toUpperCase()}`;
    button.className = `bz-save bz-save-${format}`;
    button.onclick = async () => {
      const href = await getView()?.toImageURL(format, format === "png" ? 3 : 1);
      if (href) Object.assign(document.createElement("a"), { href, download: `chart.${format}` }).click();
    };
  }
}

function render({ model, el }) {
  el.classList.add("bz-chart");
  const container = el.appendChild(document.createElement("div"));
  const vega = loadVega(model);
  const sendClick = (key) => model.send({ key });
  const keyboardNavigation = model.get("clickable") ? enableKeyboardNavigation(container, sendClick) : null;
  let mounted = null;
  let pressedMark = null;
  let width = 0;
  let isPaintQueued = false;
  let queue = Promise.resolve();
  const enqueue = (step) => (queue = queue.then(step).catch((error) => (container.textContent = `${error}`)));

  const paint = async () => {
    isPaintQueued = false;
    if (!mounted) return;
    const rows = JSON.parse(model.get("rows"));
    keyboardNavigation?.beforePaint();
    await mounted.view.data("rows", rows).width(width).resize().runAsync();
    keyboardNavigation?.afterPaint();
    el.dataset.rows = rows.length;
    el.dataset.paints = Number(el.dataset.paints ?? 0) + 1;
  };
  const repaint = () => {
    if (!isPaintQueued) enqueue(paint);
    isPaintQueued = true;
  };
  const mount = async () => {
    const { vegaEmbed } = await vega;
    if (!width || !model.get("spec").$schema) return;
    keyboardNavigation?.beforePaint();
    mounted?.finalize();
    const datasets = { rows: JSON.parse(model.get("rows")) };
    const spec = { ...model.get("spec"), datasets, width, autosize: { type: "fit", contains: "padding" } };
    const tooltip = { theme: isDark() ? "dark" : "light" };
    mounted = await vegaEmbed(container, spec, { actions: false, renderer: model.get("renderer"), config: buildThemeConfig(), tooltip });
    mounted.view.addEventListener("pointerdown", (_, mark) => (pressedMark = mark));
    await paint();
  };
  const remount = () => enqueue(mount);

  // Record the mark on mousedown, since a repaint may replace it before mouseup.
  let press = null;
  container.addEventListener("mousedown", (event) => {
    const key = pressedMark?.datum?.key;
    press = key != null && event.button === 0 && event.detail <= 1 ? { key, x: event.clientX, y: event.clientY } : null;
  });
  container.addEventListener("mouseup", (event) => {
    if (press && Math.hypot(event.clientX - press.x, event.clientY - press.y) <= 6) sendClick(press.key);
    press = pressedMark = null;
  });

  const resizeObserver = new ResizeObserver(() => {
    if (!el.clientWidth || el.clientWidth === width) return;
    const isFirstResize = !width;
    width = el.clientWidth;
    model.set("available_width", Math.max(width - (width % WIDTH_STEP), MIN_LAYOUT_WIDTH));
    model.save_changes();
    if (isFirstResize) remount();
    else repaint();
  });
  const themeObserver = new MutationObserver(() => setTimeout(remount, 300)); // The theme's stylesheet loads after its flag.
  addSaveButtons(el, () => mounted?.view);
  resizeObserver.observe(el);
  themeObserver.observe(document.body, { attributeFilter: ["data-jp-theme-light", "data-jp-theme-name"] });
  model.on("change:rows", repaint);
  model.on("change:spec", remount);
  return () => {
    resizeObserver.disconnect();
    themeObserver.disconnect();
    mounted?.finalize();
  };
}

export default { initialize, render };
