// Displays HTML from the kernel. An update preserves the focus, the scroll offsets and the open <details> elements.
const getActionId = (element) => `${element.dataset.action} ${element.dataset.key}`;

function render({ model, el }) {
  el.classList.add("bz-html");
  const queryAll = (selector) => [...el.querySelectorAll(selector)];
  const getSummaryText = (details) => details.querySelector("summary")?.textContent;
  let alertTexts = [];
  let hasScrolled = false; // Reading a scroll offset forces a layout, so skip it until the first scroll.
  el.addEventListener("scroll", () => (hasScrolled = true), true);

  const updateContent = () => {
    const controls = queryAll("[data-action]");
    const focusedIndex = controls.indexOf(document.activeElement);
    const isOpenBySummary = new Map(queryAll("details").map((details) => [getSummaryText(details), details.open]));
    const scrollOffsets = hasScrolled ? queryAll(".bz-scroll").map((box) => [box.scrollLeft, box.scrollTop]) : [];

    el.innerHTML = model.get("value");

    for (const details of queryAll("details")) details.open = isOpenBySummary.get(getSummaryText(details)) ?? details.open;
    queryAll(".bz-scroll").forEach((box, index) => scrollOffsets[index] && box.scrollTo(...scrollOffsets[index]));
    if (focusedIndex >= 0) {
      const newControls = queryAll("[data-action]");
      const matchingControl = newControls.find((control) => getActionId(control) === getActionId(controls[focusedIndex]));
      (matchingControl ?? newControls[focusedIndex] ?? newControls.at(-1))?.focus({ preventScroll: true });
    }
    for (const alert of queryAll("[role=alert]")) {
      if (!alertTexts.includes(alert.textContent)) alert.scrollIntoView({ block: "nearest" });
    }
    alertTexts = queryAll("[role=alert]").map((alert) => alert.textContent);
    for (const dialog of queryAll("dialog")) openWhenAttached(dialog);
  };

  const openWhenAttached = (dialog) => {
    if (!el.contains(dialog)) return;
    if (!dialog.isConnected) return void setTimeout(openWhenAttached, 100, dialog);
    dialog.addEventListener("cancel", () => dialog.querySelector("[data-action=decline]").click());
    dialog.showModal();
  };

  model.on("change:value", updateContent);
  updateContent();
}

export default { initialize: reconnectAfterLoadTimeout, render };
