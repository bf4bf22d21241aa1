// A JupyterLab extension small enough to need no build. It adds a launcher tile that opens the workbench in a new
// notebook, and it runs the notebook that the `bizrec` command has opened.
(() => {
  const WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json";
  const getSource = (cell) => cell.sharedModel.getSource();
  let sharedScope;
  const importShared = async (name) => (await Object.values(sharedScope[name])[0].get())();
  const svgstr = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
    <path d="M3 6h18M3 12h18M3 18h18" stroke="#8A8F98" stroke-width="1.6" stroke-linecap="round"/>
    <circle cx="8" cy="6" r="2.4" fill="#2A7FC9"/><circle cx="16" cy="12" r="2.4" fill="#E69F00"/>
    <circle cx="11" cy="18" r="2.4" fill="#009E73"/></svg>`;

  async function createLauncherPlugin() {
    const { ILauncher } = await importShared("@jupyterlab/launcher");
    const { LabIcon } = await importShared("@jupyterlab/ui-components");
    const activate = ({ commands }, launcher) => {
      commands.addCommand("bizrec:open", {
        label: "Recommender workbench",
        icon: new LabIcon({ name: "bizrec:tile", svgstr }),
        execute: async ({ cwd }) => {
          const panel = await commands.execute("notebook:create-new", { cwd, kernelName: "python3" });
          await Promise.all([panel.context.ready, panel.sessionContext.ready]);
          panel.model.cells.get(0).sharedModel.setSource("%load_ext bizrec_widgets\n%bizrec");
          // Until the notebook is saved with the cell's output, a reload would not display the workbench again.
          commands.execute("notebook:run-cell").then(() => panel.context.save());
          return panel;
        },
      });
      // In the category "Notebook", the launcher shows a kernel's logo or a letter, and never a command's icon.
      launcher?.add({ command: "bizrec:open", category: "Other", rank: 0 });
    };
    return { id: "bizrec-widgets:tile", autoStart: true, optional: [ILauncher], activate };
  }

  /** Make `mimeBundle` the output of the cell whose source is `code`, unless one of `cells` displays that widget. */
  function restoreOutput(cells, code, mimeBundle) {
    const getModelId = (data) => data?.[WIDGET_MIME_TYPE]?.model_id;
    const outputs = cells.filter((cell) => cell.trusted).flatMap((cell) => cell.outputs.toJSON());
    const cell = cells.find((candidate) => getSource(candidate) === code);
    if (!cell || outputs.some(({ data }) => getModelId(data) === getModelId(mimeBundle))) return;
    cell.outputs.clear();
    cell.trusted = true; // Its only output now comes from the kernel, and JupyterLab renders no untrusted widget.
    cell.outputs.add({ output_type: "display_data", data: mimeBundle, metadata: {} });
  }

  // After a reload the kernel still holds the workbench, but the saved notebook may have no output or an outdated one.
  // So an existing workbench is displayed again. Otherwise the notebook is run, if `code` is all the code it holds.
  async function createAutorunPlugin({ path, code }) {
    const { INotebookTracker, NotebookActions } = await importShared("@jupyterlab/notebook");
    const restoreOrRun = async (panel) => {
      await Promise.all([panel.context.ready, panel.sessionContext.ready]);
      const kernel = panel.sessionContext.session?.kernel;
      if (!kernel) return;
      const request = { code: "", silent: true, user_expressions: { workbench: "workbench" } };
      const { content } = await kernel.requestExecute(request).done;
      const mimeBundle = content.user_expressions?.workbench?.data;
      const cells = [...panel.model.cells].filter((cell) => cell.type === "code" && getSource(cell).trim());
      if (mimeBundle?.[WIDGET_MIME_TYPE]) restoreOutput(cells, code, mimeBundle);
      else if (content.execution_count === 0 && cells.map(getSource).join("\n") === code) {
        await NotebookActions.runAll(panel.content, panel.sessionContext);
      }
    };
    const activate = (_, tracker) => {
      document.body.dataset.bizrecAutorun = "";
      tracker.widgetAdded.connect((_, panel) => panel.context.path === path && restoreOrRun(panel));
    };
    return { id: "bizrec-widgets:autorun", autoStart: true, requires: [INotebookTracker], activate };
  }

  function createPlugins() {
    const { bizrecNotebook } = JSON.parse(document.getElementById("jupyter-config-data").textContent);
    const pluginPromises = [];
    if (sharedScope["@jupyterlab/launcher"]) pluginPromises.push(createLauncherPlugin()); // Notebook 7 and Voilà may have no launcher.
    if (bizrecNotebook) pluginPromises.push(createAutorunPlugin(bizrecNotebook));
    return Promise.all(pluginPromises);
  }

  (globalThis._JUPYTERLAB ??= {})["bizrec-widgets"] = {
    init: (scope) => (sharedScope = scope),
    get: () => createPlugins().then((plugins) => () => ({ __esModule: true, default: plugins })),
  };
})();
