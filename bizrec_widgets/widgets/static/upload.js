// Sends files in chunks, since Jupyter drops the connection on a message over 10 MiB.
const CHUNK_SIZE_BYTES = 2 ** 22;

async function sendFiles(model, files) {
  const size = files.reduce((sum, file) => sum + file.size, 0);
  const isSavedWork = files.length === 1 && /\.bizrec$/i.test(files[0].name);
  const maxBytes = model.get(isSavedWork ? "max_saved_work_bytes" : "most_bytes");
  model.send({ step: "start" });
  try {
    // Above `maxBytes` only the size is sent, and the kernel reports the error.
    for (const file of size <= maxBytes ? files : []) {
      for (let start = 0; start <= file.size; start += CHUNK_SIZE_BYTES) {
        const chunk = await file.slice(start, start + CHUNK_SIZE_BYTES).arrayBuffer();
        model.send({ step: "piece", name: file.name }, undefined, [chunk]);
      }
    }
  } finally {
    // If a file could not be read, the kernel sees that bytes are missing.
    model.send({ step: "end", size, is_saved_work: isSavedWork });
  }
}

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", hidden: true });
  const button = Object.assign(document.createElement("button"), { className: "jupyter-button" });
  const resetButton = () => Object.assign(button, { textContent: model.get("label"), disabled: false });
  input.accept = model.get("accept");
  input.multiple = model.get("multiple");
  button.title = model.get("explanation");
  button.onclick = () => input.click();
  input.onchange = async () => {
    const files = [...input.files];
    Object.assign(button, { textContent: "Reading…", disabled: true });
    await sendFiles(model, files);
    input.value = "";
  };
  model.on("msg:custom", resetButton);
  el.classList.add("bz-upload");
  el.append(input, resetButton());
}

export default { initialize: reconnectAfterLoadTimeout, render };
