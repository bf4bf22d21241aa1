// Prepended to each widget's module.
// anywidget gives a module two seconds to load. After that timeout, which a busy machine can exceed, it drops all
// messages to the widget, which then never updates. This function detects that state and reconnects the widget.
function reconnectAfterLoadTimeout({ model }) {
  const reconnectIfDropped = async () => {
    const widget = await model.widget_manager?.get_model?.(model.get("widget_id"));
    if (!widget?.comm || !widget._handle_comm_msg) return;
    const emptyMessage = { content: { data: {} } };
    const isDropped = await widget._handle_comm_msg(emptyMessage).then(() => false, () => true);
    if (!isDropped) return;
    const basePrototype = Object.getPrototypeOf(Object.getPrototypeOf(widget));
    widget.comm.on_msg(basePrototype._handle_comm_msg.bind(widget));
    widget.comm.send({ method: "request_state" });
  };
  reconnectIfDropped().catch((error) => console.warn("The widget's connection could not be checked.", error));
}

