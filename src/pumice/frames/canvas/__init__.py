"""Windows in the widgets of rendercanvas: Qt, wx, notebooks and others. Only `Window.from_canvas` imports this."""
