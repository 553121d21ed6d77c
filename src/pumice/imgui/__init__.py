"""Dear ImGui, through imgui-bundle. Only `context` can be imported without that."""
