"""Driving a widget as its page would."""


def post(widget, action, **details):
    """Send one event, and don't wait for any task that it starts."""
    widget._receive(widget, {"action": action, **details}, [])


def send(widget, action, **details):
    """Send an event to a widget that has no thread, then ask for units of work until there are none."""
    post(widget, action, **details)
    while widget._awaiting_page:
        post(widget, "advance")


def open_tab(bench, name):
    send(bench, "tab", name=name)


def edit(bench, kind, index, **details):
    send(bench, "chain", edit=kind, index=index, name=type(bench.chain[index]).__name__, **details)


def tab_content(bench, name):
    """What the page has been sent for an open tab."""
    return _sent_for(name, bench._tab_content)


def tab_chart(bench, name):
    return _sent_for(name, bench._tab_chart)


def _sent_for(name, trait):
    assert trait["tab"] == name
    return trait["value"]
