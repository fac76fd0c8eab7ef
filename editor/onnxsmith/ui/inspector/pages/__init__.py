"""What the inspector shows for each kind of selection."""

from onnxsmith.ui.inspector.description import Page
from onnxsmith.ui.inspector.subject import Subject


def page_for(subject: Subject) -> Page:
    """The pages are imported as they are needed: only the graph's is, at the start."""
    if subject.value is not None:
        from onnxsmith.ui.inspector.pages.value import value_page

        return value_page(subject, subject.value)
    if node := subject.node:
        from onnxsmith.ui.inspector.pages.node import node_page

        return node_page(subject, node)
    if subject.document.selection.nodes:
        from onnxsmith.ui.inspector.pages.several import several_page

        return several_page(subject, subject.document.selected_nodes())
    from onnxsmith.ui.inspector.pages.graph import graph_page

    return graph_page(subject)
