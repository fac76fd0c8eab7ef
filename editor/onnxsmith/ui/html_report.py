"""A self-contained HTML page about a model.

The page is built as an element tree, so a model's text can only ever be text. It has no script, and
its picture is an image, inside which a browser runs none.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from onnxsmith.analysis.comparison import Verification
from onnxsmith.analysis.diff import Overview
from onnxsmith.analysis.findings import find_problems
from onnxsmith.analysis.problems import Problem, tally
from onnxsmith.analysis.summary import Port, Summary, summarize
from onnxsmith.errors import Error
from onnxsmith.formats.atomic import atomic_file, check_target
from onnxsmith.model import Model, dtype_name
from onnxsmith.model.rewrite import all_tensors
from onnxsmith.model.text import byte_size, counted, shown
from onnxsmith.progress import advance
from onnxsmith.resources import resource
from onnxsmith.transforms import Report, Step
from onnxsmith.ui.canvas.export import PictureTooLarge
from onnxsmith.ui.rendering import Request, render_bytes
from onnxsmith.version import __version__

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PATHS = ("samples", "tokenizer")  # options that may hold a path as text
_MOST_ROWS = 500
_LONGEST_CELL = 1000  # characters
_UNFOLDED_ROWS = 16
_LARGEST_PICTURE = 20_000_000  # bytes


@dataclass(frozen=True)
class ReportedStep:
    step: Step
    report: Report
    verification: Verification | None = None


@dataclass(frozen=True)
class Baseline:
    """The model that this one was made from."""

    title: str
    model: Model
    verification: Verification | None = None
    outputs: Sequence[str] = ()  # a line of figures for each


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise Error(f"Cannot write {path}: a report’s name must end in .html.")
    check_target(path)


def write_report(
    path: Path,
    title: str,
    model: Model,
    steps: Sequence[ReportedStep] = (),
    baseline: Baseline | None = None,
) -> None:
    check_report_path(path)
    summary = summarize(model)
    advance("Checking")
    problems = find_problems(model)
    advance("Drawing")
    sections = [
        _section("Interface", _ports("Input", summary.inputs), _ports("Output", summary.outputs)),
        *([_comparison(baseline, model)] if baseline else []),
        *([_section("Steps", _tag("ol", *map(_step, steps)))] if steps else []),
        _section("Problems", *_problems(problems)),
        _section("Sizes", *_sizes(model, summary)),
        _section("Graph", _picture(model)),
    ]
    if summary.metadata:
        sections.append(_section("Metadata", _table(("Key", "Value"), summary.metadata.items())))
    style = Element("style")
    style.text = resource("report.css").read_text("utf-8")
    head = _tag(
        "head",
        Element("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", title),
        style,
    )
    footer = _tag("footer", f"Written by onnxsmith {__version__}")
    page = Element("html", lang="en")
    page.extend([head, _tag("body", _header(title, summary, problems), *sections, footer)])
    with atomic_file(path) as file:
        file.write(b"<!DOCTYPE html>\n" + tostring(page, "utf-8", method="html"))


def _tag(name: str, *content: Element | str, css: str = "") -> Element:
    """Any text comes before the children."""
    element = Element(name, {"class": css} if css else {})
    element.text = shown("".join(each for each in content if isinstance(each, str)))
    element.extend([each for each in content if not isinstance(each, str)])
    return element


def _section(title: str, *content: Element) -> Element:
    return _tag("section", _tag("h2", title), *content)


def _folded(summary: str, content: Element) -> Element:
    return _tag("details", _tag("summary", summary), content)


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]], css: str = "") -> Element:
    def row(kind: str, cells: Sequence[str]) -> Element:
        cut = (cell[:_LONGEST_CELL] + "…" * (len(cell) > _LONGEST_CELL) for cell in cells)
        return _tag("tr", *(_tag(kind, cell) for cell in cut))

    listed = list(rows)
    body = [row("td", each) for each in listed[:_MOST_ROWS]]
    if more := len(listed) - len(body):
        body.append(row("td", [f"… and {more:,} more"]))
    head = [row("th", titles)] if titles else []
    table = _tag("table", *head, *body[:_UNFOLDED_ROWS], css=css)
    if rest := body[_UNFOLDED_ROWS:]:
        count = counted(len(listed) - _UNFOLDED_ROWS, "more row")
        return _tag("div", table, _folded(count, _tag("table", *rest, css=css)))
    return table


def _header(title: str, summary: Summary, problems: Sequence[Problem]) -> Element:
    opsets = ", ".join(f"{domain} {version}" for domain, version in summary.opsets.items())
    facts = [summary.producer, f"IR version {summary.ir_version}", opsets]
    figures = [
        counted(summary.total_nodes, "node"),
        counted(summary.parameters, "parameter"),
        f"{byte_size(summary.weight_bytes)} of weights",
        tally(problems),
    ]
    return _tag(
        "header",
        _tag("h1", title),
        _tag("p", " · ".join(filter(None, facts)), css="muted"),
        _tag("ul", *(_tag("li", each) for each in figures), css="figures"),
    )


def _ports(title: str, ports: Sequence[Port]) -> Element:
    return _table((title, "Type"), ((port.name, port.type) for port in ports))


def _verdict(verification: Verification | None, outputs: Sequence[str] = ()) -> Element:
    if verification is None:
        return _tag("p", "The outputs were not compared.", css="verdict")
    return _tag(
        "div",
        _tag("p", verification.headline),
        *(_tag("p", line.strip(), css="muted") for line in (*outputs, *verification.notes)),
        css=f"verdict {verification.verdict.lower().replace(' ', '-')}",
    )


def _comparison(baseline: Baseline, model: Model) -> Element:
    rows = Overview.of(baseline.model, model).rows().items()
    return _section(
        f"Compared with {baseline.title}",
        _table((), rows, "labelled"),
        *([_verdict(baseline.verification, baseline.outputs)] if baseline.verification else []),
    )


def _step(done: ReportedStep) -> Element:
    summary, *details = done.report.lines(_MOST_ROWS)
    call = f"{done.step.name} {_arguments_text(done.step.arguments)}"
    content = [_tag("h3", summary), _tag("code", call.strip())]
    if details:
        content.append(_folded("Details", _tag("pre", "\n".join(details))))
    return _tag("li", *content, _verdict(done.verification))


def _arguments_text(arguments: Mapping[str, object]) -> str:
    """Files go by their names, since the reader has no use for the author's folders."""
    texts = {
        name: Path(str(value)).name if isinstance(value, Path) or name in _PATHS else str(value)
        for name, value in arguments.items()
    }
    return " ".join(f"{k}={v[:200]}{'…' * (len(v) > 200)}" for k, v in texts.items())


def _problems(problems: Sequence[Problem]) -> list[Element]:
    if not problems:
        return [_tag("p", "The checks found no problems.", css="muted")]
    rows = ((each.severity, f"{each.message} {each.remedy}") for each in problems)
    return [_table((), rows, "labelled")]


def _sizes(model: Model, summary: Summary) -> list[Element]:
    tensors = all_tensors(model)
    sizes = {
        dtype: [max(tensor.nbytes, 0) for tensor in tensors if tensor.dtype == dtype]
        for dtype in sorted({tensor.dtype for tensor in tensors})
    }
    weights = [
        (dtype_name(dtype), f"{len(group):,}", byte_size(sum(group)))
        for dtype, group in sorted(sizes.items(), key=lambda item: -sum(item[1]))
    ]
    operators = ((name, f"{count:,}") for name, count in summary.operators.items())
    return [
        _table(("Dtype", "Tensors", "Size"), weights, "numbers"),
        _table(("Operator", "Nodes"), operators, "numbers"),
    ]


def _picture(model: Model) -> Element:
    try:
        drawing = render_bytes(model, Request(infer_shapes=True), ".svg")
    except PictureTooLarge:
        drawing = b""
    if not 0 < len(drawing) <= _LARGEST_PICTURE:
        return _tag("p", "The graph is too large to draw on this page.", css="muted")
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing).decode()
    return _tag("figure", Element("img", src=source, alt="The model’s main graph"))
