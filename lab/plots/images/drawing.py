"""A Plotly chart as a Matplotlib figure. It knows what the lab's own charts use."""

import io
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox, BboxTransformTo, Transform, TransformedBbox, blended_transform_factory

from lab.errors import ParameterError
from lab.plots.charts import BLUE, GREEN, ORANGE, RED, Chart
from lab.plots.images import traces, vocabulary
from lab.plots.images.vocabulary import GRID, INK, POINTS_PER_PIXEL, colour, font, text

Settings = dict[str, Any]
_USUAL_WIDTH, _USUAL_HEIGHT, _MOST_PIXELS = 760, 450, 10_000
_PIXELS_PER_INCH, _PNG_DOTS_PER_INCH = 100, 300
_LEGEND_ROWS = 24
_STYLE: Any = {
    "text.parse_math": False,  # a token such as $x$ is text
    "pdf.fonttype": 42,  # TrueType: journals refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "sampling-lab",  # so that the same chart gives the same file
    "axes.axisbelow": True,
    "axes.facecolor": "none",  # or a panel would hide the notes of the one before
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def image(chart: Chart, kind: str) -> bytes:
    """The bytes of a "pdf", "svg" or "png" file. The user's own Matplotlib settings play no part."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        file = io.BytesIO()
        figure = _Drawing(chart).figure
        figure.savefig(
            file, format=kind, dpi=_PNG_DOTS_PER_INCH, bbox_inches="tight", metadata=_UNDATED[kind]
        )
    return file.getvalue()


class _Drawing:
    """Labels and the legend may reach past the margins: the file is cut to fit what is drawn."""

    def __init__(self, chart: Chart) -> None:
        self._layout = layout = chart["layout"]
        width, height = layout.get("width", _USUAL_WIDTH), layout.get("height", _USUAL_HEIGHT)
        if max(width, height) > _MOST_PIXELS:
            raise ParameterError(
                f"The chart is {width:,} by {height:,} pixels, and an image is at most {_MOST_PIXELS:,}. "
                "For a long sweep, plot a measure against its parameter."
            )
        self.figure = Figure((width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH))
        margin = {"l": 60, "r": 10, "t": 60, "b": 50} | layout.get("margin", {})
        left, bottom = margin["l"] / width, margin["b"] / height
        area = left, bottom, 1 - margin["r"] / width - left, 1 - margin["t"] / height - bottom
        self._area = Bbox.from_bounds(*area)
        self._paper = BboxTransformTo(TransformedBbox(self._area, self.figure.transFigure))
        self._panels: dict[tuple[str, str], Axes] = {}
        self._entries: list[tuple[Artist, str]] = []

        self._draw_traces(chart["data"])
        for shape in layout.get("shapes", ()):
            self._draw_shape(shape)
        for (x, y), axes in self._panels.items():
            self._set_axis(axes, "x", self._axis(x), labelled=self._axis(x).get("anchor", "y") == y)
            self._set_axis(axes, "y", self._axis(y), labelled=self._axis(y).get("anchor", "x") == x)
        for note in layout.get("annotations", ()):
            self._draw_note(note)
        self._draw_title_and_legend()

    def _axis(self, name: str) -> Settings:
        """The settings of "x", "y2" and so on."""
        return dict(self._layout.get(f"{name[0]}axis{name[1:]}", {}))

    def _panel(self, x: str, y: str) -> Axes:
        if (x, y) not in self._panels:
            (left, right), (bottom, top) = (self._axis(name).get("domain", (0, 1)) for name in (x, y))
            area = self._area
            place = (
                *(area.x0 + left * area.width, area.y0 + bottom * area.height),
                *((right - left) * area.width, (top - bottom) * area.height),
            )
            axes = self.figure.add_axes(place, sharex=self._holding(x), sharey=self._holding(y))
            axes.set_xscale("log" if self._axis(x).get("type") == "log" else "linear")
            axes.set_yscale("log" if self._axis(y).get("type") == "log" else "linear")
            self._panels[x, y] = axes
        return self._panels[x, y]

    def _holding(self, axis: str) -> Axes | None:
        return next((axes for names, axes in self._panels.items() if axis in names), None)

    def _draw_traces(self, data: list[Settings]) -> None:
        self._panel("x", "y")
        shown = [trace for trace in data if trace.get("visible", True) is True]
        panels = [self._panel(trace.get("xaxis", "x"), trace.get("yaxis", "y")) for trace in shown]
        bars = [(at, panel) for at, panel in enumerate(panels) if shown[at]["type"] == "bar"]
        for at, (trace, panel, usual) in enumerate(zip(shown, panels, cycle((BLUE, ORANGE, GREEN, RED)))):
            if trace["type"] == "bar":
                beside = [other for other, axes in bars if axes is panel]
                entry = traces.bar(panel, trace, usual, beside.index(at), len(beside))
            elif trace["type"] == "scatter":
                entry = traces.scatter(panel, trace, usual)
            else:
                raise ParameterError(
                    f"Only lines and bars can be drawn, not a {trace['type']}. Use Plotly's write_image."
                )
            if trace.get("showlegend", True) and "name" in trace:
                self._entries.append((entry, text(trace["name"])))

    def _transform(self, item: Settings) -> Transform:
        """From the coordinates of a shape or a note."""
        x, y = (self._holding(item.get(f"{name}ref", name)) for name in "xy")
        return blended_transform_factory(x.transData if x else self._paper, y.transData if y else self._paper)

    def _panel_of(self, item: Settings) -> Axes:
        return self._holding(item.get("xref", "x")) or self._panel("x", "y")

    def _draw_shape(self, shape: Settings) -> None:
        (left, right), (bottom, top) = (shape["x0"], shape["x1"]), (shape["y0"], shape["y1"])
        look: Settings = {
            "transform": self._transform(shape),
            "zorder": 0 if shape.get("layer") == "below" else 2,
        }
        drawn: Artist
        if shape["type"] == "line":
            drawn = Line2D(
                [left, right], [bottom, top], **look, **vocabulary.line_style(shape.get("line", {}), INK)
            )
        else:
            fill = {"facecolor": colour(shape.get("fillcolor", "none")), "alpha": shape.get("opacity")}
            drawn = Rectangle((left, bottom), right - left, top - bottom, linewidth=0, **look, **fill)
        self._panel_of(shape).add_artist(drawn)
        if shape.get("showlegend"):
            self._entries.append((drawn, text(shape["name"])))

    def _set_axis(self, axes: Axes, name: str, settings: Settings, labelled: bool) -> None:
        axis, is_log = getattr(axes, f"{name}axis"), settings.get("type") == "log"
        low, high = getattr(axes, f"get_{name}lim")()
        if "range" in settings:
            low, high = (10**end if is_log else end for end in settings["range"])
        elif settings.get("rangemode") in ("tozero", "nonnegative") and not is_log:
            lowest = getattr(axes.dataLim, f"interval{name}")[0]
            low, high = low if lowest < 0 else 0, max(high, 0)
        if settings.get("autorange") == "reversed":
            low, high = max(low, high), min(low, high)

        number_format = settings.get("tickformat", "")
        if "tickvals" in settings:
            axis.set_major_locator(ticker.FixedLocator(settings["tickvals"]))
        elif not is_log:
            bins: Any = "auto" if name == "y" else max(int(axes.bbox.width / 55), 2)
            axis.set_major_locator(
                ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer="d" in number_format)
            )
        if "ticktext" in settings:
            axis.set_major_formatter(ticker.FixedFormatter([text(one) for one in settings["ticktext"]]))
        elif settings.get("exponentformat") == "power":
            axis.set_major_formatter(lambda value, _: f"{value:g}")
        else:
            axis.set_major_formatter(lambda value, _: vocabulary.tick_text(value, number_format))
        axis.set_minor_locator(ticker.NullLocator())
        getattr(axes, f"set_{name}lim")(low, high)

        size = font("", settings.get("tickfont", {}))["fontsize"]
        axis.set_tick_params(length=0, pad=6, labelsize=size, labelcolor=INK, label1On=labelled)
        if settings.get("side") == "top":
            axis.set_tick_params(label1On=False, label2On=True)
        if angle := settings.get("tickangle"):
            for label in axis.get_ticklabels():
                label.set(rotation=-angle, ha="right", va="center", rotation_mode="anchor")
        if settings.get("showgrid", True):
            axis.grid(color=GRID, linewidth=0.6)
        if labelled and (title := settings.get("title", {}).get("text")):
            axis.set_label_text(text(title), **font(title, settings["title"].get("font", {}), 13))
        if not settings.get("visible", True):
            axis.set_visible(False)
            axes.spines[:].set_visible(False)

    def _draw_note(self, note: Settings) -> None:
        axes, transform = self._panel_of(note), self._transform(note)
        words: Settings = {
            "ha": note.get("xanchor", "center"),
            "va": note.get("yanchor", "middle").replace("middle", "center"),
            "multialignment": note.get("align", "center"),
            **font(note["text"], self._layout.get("font", {}) | note.get("font", {})),
        }
        if note.get("showarrow", True):  # the lab's arrows start at an offset across, and a value up
            words["xytext"] = note.get("ax", 0) * POINTS_PER_PIXEL, note.get("ay", note["y"])
            words["textcoords"] = "offset points", "data"
            ink = colour(note.get("arrowcolor", INK))
            side = (float(words["ha"] == "right"), 0.5)
            words["arrowprops"] = {"arrowstyle": "-", "color": ink, "linewidth": 0.7, "relpos": side}
        else:
            words["xytext"] = tuple(note.get(f"{name}shift", 0) * POINTS_PER_PIXEL for name in "xy")
            words["textcoords"] = "offset points"
        for part, weight in vocabulary.by_weight(note["text"]):
            words |= {"fontweight": weight, "xycoords": transform, "annotation_clip": False, "zorder": 4}
            axes.annotate(part, (note["x"], note["y"]), **words)

    def _draw_title_and_legend(self) -> None:
        if title := self._layout.get("title", {}).get("text"):
            settings = font(title, self._layout["title"].get("font", {}), 14)
            self.figure.text(self._area.x0, 0.985, text(title), va="top", **settings)
        if not self._layout.get("showlegend", len(self._entries) > 1) or not self._entries:
            return
        legend, count = self._layout.get("legend", {}), len(self._entries)
        if legend.get("orientation") == "h":
            place: Settings = {
                "loc": "lower left",
                "bbox_to_anchor": (0, 1),
                "ncols": count,
                "borderaxespad": 0,
            }
        else:
            place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": -(-count // _LEGEND_ROWS)}
        handles, labels = zip(*self._entries, strict=True)
        size = font("", legend.get("font", {}))["fontsize"]
        look: Settings = {"frameon": False, "fontsize": size, "labelcolor": INK}
        self.figure.legend(handles, labels, bbox_transform=self._paper, **look, **place)
