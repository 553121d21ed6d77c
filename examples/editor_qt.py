"""The editor's scene in a Qt window, beside Qt's own widgets. It needs the `qt` and `imgui` extras."""

from editor import Editor
from PySide6 import QtWidgets
from rendercanvas.qt import QRenderWidget

import pumice


class MainWindow(QtWidgets.QMainWindow):
    def __init__(self, gpu):
        super().__init__(windowTitle="Editor in Qt")
        canvas = QRenderWidget(self, update_mode="continuous", max_fps=60)
        self.setCentralWidget(canvas)
        self.resize(960, 600)
        self.editor = Editor(gpu, pumice.Window.from_canvas(gpu, canvas))
        self.frames = gpu.frames(self.editor.window)
        self.wireframe = self.addToolBar("View").addAction("Wireframe")
        self.wireframe.setCheckable(True)
        self.wireframe.toggled.connect(lambda on: setattr(self.editor, "wireframe", on))
        canvas.request_draw(self.draw)

    def draw(self):
        editor = self.editor
        editor.draw(next(self.frames))
        self.wireframe.setChecked(editor.wireframe)
        self.statusBar().showMessage(["Nothing is picked", *editor.scene.names][editor.selected])


if __name__ == "__main__":
    app = QtWidgets.QApplication([])
    with pumice.Device() as gpu:
        main = MainWindow(gpu)
        main.show()
        app.exec()
