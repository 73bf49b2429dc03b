"""Small makers of widgets. The stylesheet does the layout, by these classes."""

from collections.abc import Callable
from typing import Any

import ipywidgets

Widget = Any  # ipywidgets has no type annotations.


def styled(widget: Widget, classes: str) -> Widget:
    for name in classes.split():
        widget.add_class(f"anb-{name}")
    return widget


def box(classes: str, *children: Widget) -> Widget:
    return styled(ipywidgets.Box(children), classes)


def html(classes: str = "", value: str = "") -> Widget:
    return styled(ipywidgets.HTML(value), classes)


def button(label: str, classes: str, action: Callable[[], object], tooltip: str = "") -> Widget:
    made = styled(ipywidgets.Button(description=label, tooltip=tooltip), f"button {classes}")
    made.on_click(lambda _button: action())
    return made


def field(placeholder: str, classes: str, kind: Widget = ipywidgets.Text) -> Widget:
    """A text field that is sent as the focus leaves. Key by key, a click could overtake the end."""
    return styled(kind(placeholder=placeholder, continuous_update=False), f"field {classes}")


def show(widget: Widget, shown: bool) -> None:
    widget.layout.display = None if shown else "none"


def refill(parent: Widget, *children: Widget) -> None:
    """Set a box's children, and dispose of those that left."""
    gone = set(parent.children) - set(children)
    parent.children = children
    for child in gone:
        dispose(child)


def dispose(widget: Widget) -> None:
    """Close a widget and all it holds, or they live on in the kernel and the browser."""
    held = [getattr(widget, name, None) for name in ("layout", "style")]
    widget.close()
    for part in filter(None, [*getattr(widget, "children", ()), *held]):
        dispose(part)


def resend(widget: Widget) -> None:
    """Tell the browser all of its state again, and that of all it holds."""
    for part in filter(None, [*getattr(widget, "children", ()), getattr(widget, "layout", None)]):
        resend(part)
    widget.send_state()
